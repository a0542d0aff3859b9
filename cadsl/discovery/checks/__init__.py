"""Testing an explanation against the data, and the verdict."""
