"""Counts and entropies of arrays of frames, whatever made them."""
