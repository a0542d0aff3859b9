"""Sizes and numbers of steps, rounded to what vectors, tables and rounds need."""


def round_up(number: int, unit: int) -> int:
    """The least multiple of `unit` that is at least `number`."""
    return -(-number // unit) * unit


def round_up_to_power(number: int) -> int:
    """The least power of two that is at least a positive number."""
    return 1 << (number - 1).bit_length()


def round_down_to_power(number: float) -> int:
    """The greatest power of two that is at most `number`, or 0 if there is none."""
    return 1 << int(number).bit_length() >> 1
