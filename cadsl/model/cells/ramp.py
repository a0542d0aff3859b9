"""Colour ramps, for states that are quantities and for layers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ramp:
    """The name of one of Matplotlib's colour maps, or the two colours (`#rrggbb`) of a blend.

    `span` has the values at its two ends, if the spec states them.
    """

    colors: str | tuple[str, str] = "viridis"
    span: tuple[float, float] | None = None

    def sample(self, count: int) -> tuple[str, ...]:
        """Evenly spaced colours, from one end to the other."""
        if isinstance(self.colors, str):
            from matplotlib import colormaps

            shades = 255 * colormaps[self.colors](np.linspace(0, 1, count))[:, :3]
        else:
            first, last = (list(bytes.fromhex(color[1:])) for color in self.colors)
            shades = np.linspace(first, last, count)
        return tuple("#" + shade.tobytes().hex() for shade in shades.round().astype(np.uint8))


def list_ramp_names() -> list[str]:
    """The names that a ramp may have."""
    from matplotlib import colormaps

    return list(colormaps)
