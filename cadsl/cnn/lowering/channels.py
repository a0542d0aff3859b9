"""How a cell's layers and random numbers appear among a network's inputs."""

from cadsl.cnn.lowering.encoder import SUM_BITS
from cadsl.model.expr import Draw
from cadsl.model.layer import Layer
from cadsl.model.program import Program

HALF_DRAW = 1 << 16
"""Float32 cannot hold a 32-bit draw, so its two digits in this base are a channel each."""

_TAKEN = ("state", "random", "previous", "allocation", "t", "steps", "frames")
"""Names that the model of a layered program, or its `rollout`, uses for other things."""


def name_layers(program: Program) -> dict[str, Layer]:
    """The cell's layers by the name of their input, which is their own if TensorFlow allows.

    It wants an ASCII letter first and ASCII throughout, and takes no heed of case in a signature.
    """
    buffers = program.procedure.buffers.values() if program.procedure else ()
    named: dict[str, Layer] = {}
    taken = set(_TAKEN)
    for number, layer in enumerate((buffer.layer for buffer in buffers if buffer.layer), start=1):
        name = layer.name if layer.name.isascii() and layer.name[0] != "_" else f"layer_{number}"
        while name.lower() in taken:
            name += "_"
        named[name] = layer
        taken.add(name.lower())
    return named


def list_streams(program: Program) -> list[int]:
    """The streams that a layered program draws from, in the order of `random`'s channels."""
    assert program.procedure is not None
    return sorted(node.stream for node in program.procedure.nodes if isinstance(node, Draw))


def choose_input_dtype(layer: Layer) -> str:
    """Float32, unless that cannot hold all of a layer's whole numbers."""
    is_wide = layer.bounds is not None and max(map(abs, layer.bounds)) > 1 << SUM_BITS
    return "int64" if is_wide else "float32"
