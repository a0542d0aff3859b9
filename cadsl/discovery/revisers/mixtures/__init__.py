"""Rules that differ between cells or steps."""
