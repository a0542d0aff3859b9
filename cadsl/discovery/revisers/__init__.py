"""Ways to improve an explanation that fails a check."""
