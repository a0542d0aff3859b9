"""The time loop of the `tf` back end, compiled once for each network and shape."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from cadsl.cnn.graph.network import Network
from cadsl.cnn.tensorflow.fused_step import step_fused
from cadsl.cnn.tensorflow.quiet import tf

_Signature = tuple[tuple[tuple[int, ...], np.dtype], ...]


def run_loop(
    network: Network, inputs: dict[str, np.ndarray], steps: int, room: int
) -> tuple[int, dict[str, np.ndarray], np.ndarray]:
    """The steps taken, the `carried` inputs after them, and each new frame, `[room, s, *grid]`.

    Step i reads plane `i % len(cycle)` of each `timed` input. The loop ends early after a step
    that leaves a real number infinite or undefined.
    """
    arrays = [np.array(steps, np.int32), *(inputs[name] for name in network.inputs)]
    loop = _compile_loop(network, room, tuple((a.shape, a.dtype) for a in arrays))
    taken, history, carried = loop(*map(tf.constant, arrays))
    return int(taken), {name: plane.numpy() for name, plane in carried.items()}, history.numpy()


@lru_cache(maxsize=64)
def _compile_loop(network: Network, room: int, signature: _Signature) -> Any:
    function = tf.function(partial(_loop, network, room), jit_compile=True, autograph=False)
    return function.get_concrete_function(*(tf.TensorSpec(*spec) for spec in signature))


def _loop(network: Network, room: int, steps: Any, *arrays: Any) -> Any:
    given = dict(zip(network.inputs, arrays, strict=True))
    shape = given["state"].shape

    def goes_on(i: Any, _: Any, carried: dict[str, Any]) -> Any:
        reals = (plane for plane in carried.values() if plane.dtype.is_floating)
        return tf.reduce_all([i < steps, *(tf.reduce_all(tf.math.is_finite(x)) for x in reals)])

    def step(i: Any, history: Any, carried: dict[str, Any]) -> tuple[Any, ...]:
        inputs = {name: [plane] for name, plane in carried.items()}
        for name in network.timed:
            planes = tf.gather(given[name], i % given[name].shape[0])
            inputs[name] = [tf.broadcast_to(p, shape) for p in tf.unstack(planes, axis=-1)]
        new = step_fused(network, inputs)
        if room:
            history = tf.tensor_scatter_nd_update(history, [[i]], new["state"][None])
        return i + 1, history, network.carry(carried, new)

    start = {name: given[name] for name in network.carried}
    return tf.while_loop(goes_on, step, (0, tf.zeros((room, *shape), tf.uint8), start))
