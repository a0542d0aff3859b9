"""Layered programs in plain NumPy, and the layers of a run."""
