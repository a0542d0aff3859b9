"""Seeing through the faults of a recording, by mending its frames and searching those."""
