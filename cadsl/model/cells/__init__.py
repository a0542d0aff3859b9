"""Cells as users give them: patterns, quadtrees, rasters and observed frames."""
