"""The files that a run or a compilation writes."""
