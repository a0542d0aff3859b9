"""Infinite grids: the forms that hold their cells, and the ways to step those directly."""
