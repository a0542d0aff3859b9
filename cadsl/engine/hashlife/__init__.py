"""Memoised stepping of infinite grids: Gosper's HashLife, for any deterministic program."""
