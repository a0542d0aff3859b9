"""Users' axes, such as `tyx`, and the five that are used inside."""

import numpy as np

from cadsl.model.errors import CadslError

ORDER = "stzyx"


def check_axes(axes: str, shape: tuple[int, ...]) -> str:
    """The user's axes in lower case, if they are a reading of an array of this shape."""
    letters = "".join(letter for letter in axes.lower() if letter not in ", []")
    if "".join(sorted(letters.replace("s", "", 1).replace("t", "", 1))) not in ("x", "xy", "xyz"):
        raise CadslError(
            f"cannot read the axes `{axes}`; use x, with t, y, z and s (samples) as needed, "
            "each once and in the array's order, as in tyx or stx"
        )
    if len(letters) != len(shape):
        raise CadslError(f"the axes {letters} are {len(letters)}, but the array has shape {shape}")
    return letters


def count_dims(axes: str) -> int:
    """How many of the axes are those of space."""
    return len(set(axes) - set("st"))


def arrange_axes(array: np.ndarray, axes: str) -> np.ndarray:
    """An array with these axes as a C-ordered `[s, t, z, y, x]`."""
    moved = array.transpose([axes.index(axis) for axis in ORDER if axis in axes])
    lacking = tuple(i for i, axis in enumerate(ORDER) if axis not in axes)
    return np.ascontiguousarray(np.expand_dims(moved, lacking))


def restore_axes(array: np.ndarray, axes: str) -> np.ndarray:
    """The inverse of `arrange_axes`."""
    present = [axis for axis in ORDER if axis in axes]
    squeezed = array.squeeze(tuple(i for i, axis in enumerate(ORDER) if axis not in axes))
    return squeezed.transpose([present.index(axis) for axis in axes])
