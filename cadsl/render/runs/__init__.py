"""Runs, animated or streamed."""
