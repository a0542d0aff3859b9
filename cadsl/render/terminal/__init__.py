"""Drawing on a terminal: consoles, lines, pens and scales."""
