"""A network written for Keras or TensorFlow, and read back as a function of named arrays."""

from functools import partial
from pathlib import Path
from typing import Any

from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.tensorflow.keras_model import build_keras_model, suits_xla
from cadsl.cnn.tensorflow.quiet import keras, mute_stderr, tf
from cadsl.cnn.verification import Model
from cadsl.model.errors import CadslError

_FRAMES = ("state", "previous")


def save_keras(blueprint: Blueprint, path: Path) -> Model:
    """Write a `.keras` file, and return the `predict` of what it holds."""
    build_keras_model(blueprint).save(path)
    loaded = keras.saving.load_model(path)

    @mute_stderr()  # TensorFlow takes several models in a row for one that is traced too often.
    def predict(inputs: dict[str, Any]) -> Any:
        return _call(partial(loaded.predict, batch_size=len(inputs["state"]), verbose=0), inputs)

    return predict


def save_saved_model(blueprint: Blueprint, folder: Path) -> Model:
    """Write a SavedModel with the signatures `step` and `rollout`, and return its `step`.

    `rollout` takes `steps` too, and its `random`, `phase` and `allocation` have time as their
    first axis. It gives `frames` as `[sample, steps + 1, *grid, 1]`.
    """
    if keras.backend.backend() != "tensorflow":
        raise CadslError("a SavedModel needs Keras's TensorFlow back end; unset KERAS_BACKEND")
    model, network = build_keras_model(blueprint), blueprint.network
    # The loop stays outside XLA, which would compile it anew for each number of steps.
    stepper = tf.function(partial(_call, model), jit_compile=suits_xla(blueprint), autograph=False)

    def specs(*time: None) -> dict[str, Any]:
        return {
            name: tf.TensorSpec(
                (*(() if name in _FRAMES else time), None, *network.shape, layer.channels),
                name=name,
            )
            for name, layer in network.inputs.items()
        }

    step = tf.function(lambda **inputs: {"state": stepper(inputs)}, autograph=False)
    rollout = tf.function(
        lambda **inputs: {"frames": _build_rollout(stepper, **inputs)}, autograph=False
    )
    signatures = {
        "step": step.get_concrete_function(**specs()),
        "rollout": rollout.get_concrete_function(
            steps=tf.TensorSpec((), tf.int32, "steps"), **specs(None)
        ),
    }
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    tf.saved_model.save(module, str(folder), signatures | {"serving_default": signatures["step"]})
    loaded = tf.saved_model.load(str(folder))
    return lambda inputs: loaded.signatures["step"](**inputs)["state"]


def _call(model: Any, inputs: dict[str, Any]) -> Any:
    return model(inputs if len(inputs) > 1 else inputs["state"])


def _build_rollout(stepper: Any, steps: Any, **inputs: Any) -> Any:
    start = [inputs.pop(name) for name in _FRAMES if name in inputs]

    def step(t: Any, history: Any, *frames: Any) -> tuple[Any, ...]:
        now = {name: planes[t] for name, planes in inputs.items()}
        new = stepper(now | dict(zip(_FRAMES, frames, strict=False)))
        new = tf.ensure_shape(new, frames[0].shape)
        return t + 1, history.write(t + 1, new), new, *frames[:-1]

    history = tf.TensorArray(tf.float32, steps + 1).write(0, start[0])
    history = tf.while_loop(lambda t, *_: t < steps, step, (0, history, *start))[1]
    return tf.experimental.numpy.swapaxes(history.stack(), 0, 1)
