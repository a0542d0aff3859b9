"""Dividing a job into tiles, and stepping them."""
