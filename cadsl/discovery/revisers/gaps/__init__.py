"""Frames that lie several steps apart."""
