"""Arrays of numbers, in NumPy files and as text."""
