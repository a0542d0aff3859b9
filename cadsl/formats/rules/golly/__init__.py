"""Golly's rule files, and the conventions by which its patterns name a rule."""
