"""Layers, moves and real numbers, verified and lowered to passes over named planes."""
