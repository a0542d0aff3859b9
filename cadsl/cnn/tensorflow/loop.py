"""The time loop of the `tf` back end, compiled once for each network and shape."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from cadsl.cnn.graph.network import Network
from cadsl.cnn.tensorflow.fused_step import step_fused
from cadsl.cnn.tensorflow.quiet import tf

_Signature = tuple[tuple[tuple[int, ...], np.dtype], ...]


def run_loop(
    network: Network, frames: list[np.ndarray], cycles: dict[str, np.ndarray], steps: int, room: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """The frames after `steps`, and a history `[room, s, *grid]` that starts with each new frame.

    `frames` are the state and, if there is one, the frame before. Step i reads plane
    `i % len(cycle)` of each of the `cycles`, which are named as inputs of the network.
    """
    names = tuple(sorted(cycles))
    arrays = [np.array(steps, np.int32), *(cycles[name] for name in names), *frames]
    loop = _compile_loop(network, names, room, tuple((a.shape, a.dtype) for a in arrays))
    history, *latest = (tensor.numpy() for tensor in loop(*map(tf.constant, arrays)))
    return latest, history


@lru_cache(maxsize=64)
def _compile_loop(
    network: Network, names: tuple[str, ...], room: int, signature: _Signature
) -> Any:
    function = tf.function(partial(_loop, network, names, room), jit_compile=True, autograph=False)
    return function.get_concrete_function(*(tf.TensorSpec(*spec) for spec in signature))


def _loop(network: Network, names: tuple[str, ...], room: int, steps: Any, *arrays: Any) -> Any:
    cycles, frames = arrays[: len(names)], arrays[len(names) :]

    def step(i: Any, history: Any, *frames: Any) -> tuple[Any, ...]:
        inputs = {name: [frame] for name, frame in zip(("state", "previous"), frames, strict=False)}
        for name, cycle in zip(names, cycles, strict=True):
            planes = tf.gather(cycle, i % cycle.shape[0])
            inputs[name] = [
                tf.broadcast_to(p, frames[0].shape) for p in tf.unstack(planes, axis=-1)
            ]
        new = step_fused(network, inputs)
        if room:
            history = tf.tensor_scatter_nd_update(history, [[i]], new[None])
        return i + 1, history, new, *frames[:-1]

    history = tf.zeros((room, *frames[0].shape), tf.uint8)
    return tf.while_loop(lambda i, *_: i < steps, step, (0, history, *frames))[1:]
