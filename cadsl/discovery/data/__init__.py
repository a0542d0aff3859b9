"""Observed frames, and the cases and counts that are read from them."""
