"""Layered programs as generated code: a routine for each pass, over planes with margins."""
