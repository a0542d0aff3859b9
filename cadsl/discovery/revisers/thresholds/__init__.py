"""Trees whose conditions also read layers, the whole grid, wide windows or a cell's past."""
