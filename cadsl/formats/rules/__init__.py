"""Rule strings, codes and Golly's rule files."""
