"""A network written for Keras or TensorFlow, and read back as a function of named arrays."""

from functools import partial
from pathlib import Path
from typing import Any

from cadsl.cnn.graph.network import Network, unwrap_lone
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.tensorflow.keras_model import build_keras_model, suits_xla
from cadsl.cnn.tensorflow.quiet import keras, mute_stderr, tf
from cadsl.cnn.verification import Model
from cadsl.model.errors import CadslError


def save_keras(blueprint: Blueprint, path: Path) -> Model:
    """Write a `.keras` file, and return the `predict` of what it holds."""
    build_keras_model(blueprint).save(path)
    loaded = keras.saving.load_model(path)

    @mute_stderr()  # TensorFlow takes several models in a row for one that is traced too often.
    def predict(inputs: dict[str, Any]) -> Any:
        samples = len(next(iter(inputs.values())))
        return loaded.predict(unwrap_lone(inputs), batch_size=samples, verbose=0)

    return predict


def save_saved_model(blueprint: Blueprint, folder: Path) -> Model:
    """Write a SavedModel with the signatures `step` and `rollout`, and return its `step`.

    `rollout` takes `steps` too, and its `timed` inputs have time as their first axis, which
    cycles. It gives `frames` and each variable layer as `[sample, steps + 1, *grid, 1]`.
    """
    if keras.backend.backend() != "tensorflow":
        raise CadslError("a SavedModel needs Keras's TensorFlow back end; unset KERAS_BACKEND")
    model, network = build_keras_model(blueprint), blueprint.network
    # The loop stays outside XLA, which would compile it anew for each number of steps.
    stepper = tf.function(
        partial(_call, model, network), jit_compile=suits_xla(blueprint), autograph=False
    )

    def specs(*time: None) -> dict[str, Any]:
        return {
            name: tf.TensorSpec(
                (*(time if name in network.timed else ()), None, *network.shape, layer.channels),
                layer.dtype,
                name,
            )
            for name, layer in network.inputs.items()
        }

    step = tf.function(lambda **inputs: stepper(inputs), autograph=False)
    rollout = tf.function(
        lambda **inputs: _build_rollout(network, stepper, inputs), autograph=False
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
    return lambda inputs: loaded.signatures["step"](**inputs)


def _call(model: Any, network: Network, inputs: dict[str, Any]) -> dict[str, Any]:
    return network.name_outputs(model(unwrap_lone(inputs)))


def _build_rollout(network: Network, stepper: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    steps, start = inputs["steps"], {name: inputs[name] for name in network.carried}

    def step(t: Any, histories: dict[str, Any], carried: dict[str, Any]) -> tuple[Any, ...]:
        now = {name: inputs[name][t % tf.shape(inputs[name])[0]] for name in network.timed}
        new = {
            name: tf.ensure_shape(plane, start[name].shape)
            for name, plane in stepper(now | carried).items()
        }
        histories = {name: history.write(t + 1, new[name]) for name, history in histories.items()}
        return t + 1, histories, network.carry(carried, new)

    histories = {
        name: tf.TensorArray(start[name].dtype, steps + 1).write(0, start[name])
        for name in network.outputs
    }
    histories = tf.while_loop(lambda t, *_: t < steps, step, (0, histories, start))[1]
    return {
        "frames" if name == "state" else name: tf.experimental.numpy.swapaxes(history.stack(), 0, 1)
        for name, history in histories.items()
    }
