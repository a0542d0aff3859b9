"""Fitting one rule to the frames as they stand."""
