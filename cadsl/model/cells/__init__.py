"""Cells as users give them: patterns, quadtrees, rasters, observed frames and colour ramps."""
