"""Synchronous updates: every cell at once, from the frame before."""

from cadsl.discovery.data.scheme import UpdateScheme


class Synchronous(UpdateScheme):
    """The scheme that is assumed until the data says otherwise."""

    bits = 0.0
    allows_chance = allows_skipping = True
