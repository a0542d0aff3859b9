"""Chances as short formulas of layers, wide windows, distances and the whole grid."""
