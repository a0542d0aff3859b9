"""The emitted models, in Keras and TensorFlow."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cadsl
from cadsl.api.networks import build_blueprint
from cadsl.cnn.lowering import blueprint as lowering
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.planes import make_value_inputs
from cadsl.cnn.verification import verify
from cadsl.engine import reference
from cadsl.model.errors import CadslError
from cadsl.model.program import lower
from tests.cnn.rules import AWKWARD, EIGHT_RULES
from tests.conftest import ROOT
from tests.random_rules import FAMILIES, random_automaton, random_world

pytestmark = pytest.mark.xdist_group("tensorflow")


def step(model, frames):
    return np.asarray(model(frames[..., None].astype(np.float32)))[..., 0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_a_reloaded_model_equals_the_reference(family, tmp_path):
    from cadsl.cnn.tensorflow.saving import save_keras

    for layout in ("staged", "fused", "lookup"):
        rng = np.random.default_rng([*layout.encode(), *family.encode()])
        automaton = random_automaton(rng, family)
        program, world = lower(automaton), random_world(rng, automaton)
        design = NetworkDesign(layout)
        network = lowering.build_value_network(program, design)
        model = save_keras(lowering.Blueprint(program, design, network), tmp_path / "model.keras")
        stepped = np.asarray(model(make_value_inputs(program, world, network.inputs)))
        expected = program.states.decode(reference.advance(program, world, 1)[0].cells)
        assert stepped.dtype == np.float32
        assert stepped.shape == (len(world.cells), *automaton.grid.shape, 1)
        assert np.array_equal(stepped.ravel(), expected.ravel())


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.slow
def test_awkward_rules_survive_saving(name, tmp_path):
    compiled = cadsl.parse(AWKWARD[name]).compile(tmp_path / "model.keras")
    assert compiled.verified > 0


@pytest.mark.parametrize("path", sorted((ROOT / "specs").glob("*.ca")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_every_spec_compiles_or_says_why_not(path, tmp_path):
    automaton = cadsl.load(path)
    written = automaton.spec.automaton
    if not written.rules or automaton.program.is_sweep or "until stable" in written.manners:
        with pytest.raises(CadslError, match=r"no rule|`update \w+`|`\w+ until stable`"):
            automaton.compile(tmp_path / "model.keras")
        return
    boundary = "periodic" if automaton.spec.automaton.grid.is_infinite else None
    # Keras takes seconds over a layered model. `test_layers.py` puts those to it.
    output = "model.npz" if automaton.program.is_layered else "model.keras"
    assert automaton.compile(tmp_path / output, boundary=boundary).verified > 0


def test_the_papers_parameter_counts():
    mixture = cadsl.parse(EIGHT_RULES)
    assert cadsl.rule("wolfram 54").to_keras(layout="fused").count_params() == 40
    assert mixture.to_keras(layout="fused").count_params() == 352
    assert mixture.to_keras(layout="fused", selector="dense").count_params() == 8_288


def test_the_staged_layers_have_their_names_and_no_free_weights():
    model = cadsl.parse(EIGHT_RULES).to_keras()
    names = [layer.name for layer in model.layers]
    assert names == ["state", "boundary", "encoder", "one_hot", "rule_table", "selector"]
    assert model.input_shape == model.output_shape == (None, 32, 1)
    assert not model.trainable_weights


@pytest.mark.parametrize(("layout", "has_one_hot"), [(None, True), ("lookup", False)])
def test_a_lone_rule_is_compiled_and_keeps_its_weights(layout, has_one_hot, tmp_path):
    from cadsl.cnn.tensorflow.quiet import keras

    life = cadsl.rule("B3/S23")
    quick = keras.saving.load_model(life.compile(tmp_path / "m.keras", layout=layout).path)
    assert quick.jit_compile is True
    assert ("one_hot" in [layer.name for layer in quick.layers]) == has_one_hot
    plain = life.to_keras(trainable=True)
    assert plain.get_layer("one_hot").output.shape[-1] == 18
    for name in ("encoder", "rule_table"):
        ours, theirs = (model.get_layer(name).get_weights()[0] for model in (quick, plain))
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("selector", ["local", "dense", "input"])
@pytest.mark.parametrize("size", ["7", "5x4", "4x3x2"])
def test_selectors_in_every_dimension(selector, size, tmp_path):
    source = f"states 3; grid {size}; rule a {{ _ -> sum() % 3 }}; rule b {{ _ -> 2 - self }}"
    automaton = cadsl.parse(f"{source}; allocate random a, b")
    assert automaton.compile(tmp_path / "model.keras", selector=selector).verified > 0


@pytest.mark.parametrize("boundary", ["periodic", "reflect", "fixed 1", "reflect, periodic"])
def test_one_model_takes_any_size_even_below_its_radius(boundary):
    source = "states 5; grid 2d; rule r { _ -> (cell(-5, 3) + 2 * cell(4, -1) + sum()) % 5 }"
    automaton = cadsl.parse(source).replace(boundary=boundary)
    model = automaton.to_keras()
    for shape in [(1, 1), (2, 3), (3, 2), (1, 4), (5, 5), (17, 6)]:
        start = np.random.default_rng(0).integers(5, size=(2, *shape))
        expected = automaton.run(start[..., None], 1, final=True, backend="reference")
        assert np.array_equal(step(model, start), expected)


def test_global_keras_settings_do_not_reach_the_model():
    from cadsl.cnn.tensorflow.quiet import keras

    automaton = cadsl.parse(AWKWARD["long code"])
    keras.config.set_dtype_policy("mixed_bfloat16")
    keras.config.set_image_data_format("channels_first")
    try:
        model = automaton.to_keras()
    finally:
        keras.config.set_dtype_policy("float32")
        keras.config.set_image_data_format("channels_last")
    plan = build_blueprint(automaton.setup, None, None)
    assert verify(lambda inputs: model(inputs["state"]), plan)


def test_a_saved_model_rolls_out_a_seeded_run(tmp_path):
    from cadsl.cnn.tensorflow.quiet import tf

    automaton = cadsl.parse(AWKWARD["every input"]).replace(samples=2, steps=5)
    frames = automaton.run(backend="reference")[..., None].astype(np.float32)
    automaton.compile(tmp_path / "model", emit="savedmodel")
    loaded = tf.saved_model.load(str(tmp_path / "model"))
    start = {"state": frames[:, 0], "previous": frames[:, 0]}
    rolled = loaded.signatures["rollout"](steps=5, **start, **automaton.input_planes())
    assert np.array_equal(rolled["frames"], frames)


def test_a_saved_model_replaces_an_earlier_one_and_nothing_else(tmp_path, monkeypatch):
    from cadsl.cnn.tensorflow.quiet import tf

    def stepped():
        loaded = tf.saved_model.load(str(folder))
        return loaded.signatures["step"](state=tf.zeros((1, 4, 1)))["state"].numpy().max()

    folder = tmp_path / "model"
    cadsl.rule("wolfram 0").compile(folder)
    cadsl.rule("wolfram 255").compile(folder)
    assert stepped() == 1
    with monkeypatch.context() as patch, pytest.raises(CadslError, match="differs"):
        patch.setattr("cadsl.cnn.tensorflow.saving._call", lambda _, __, inputs: inputs)
        cadsl.rule("wolfram 0").compile(folder)
    (folder / "assets" / "notes.txt").write_text("mine")
    with pytest.raises(CadslError, match=r"holds assets/notes\.txt"):
        cadsl.rule("wolfram 0").compile(folder)
    assert stepped() == 1
    assert list(tmp_path.iterdir()) == [folder]


STRANGER = """
import pickle, runpy, sys
runpy.run_path(sys.argv[1])
sys.modules |= {name: None for name in sys.modules if name.partition(".")[0] == "cadsl"}
import keras, numpy as np, tensorflow as tf
tf.function(tf.negative, jit_compile=True)(1)
for name, inputs, expected in pickle.load(open("cases.pickle", "rb")):
    if name.endswith(".keras"):
        model = keras.saving.load_model(name)
        assert all(type(op).__module__.startswith("keras.") for op in model.operations)
        assert not any(isinstance(layer, keras.layers.Lambda) for layer in model.layers)
        stepped = model(inputs if len(inputs) > 1 else inputs["state"])
    else:
        loaded = tf.saved_model.load(name)
        stepped = loaded.signatures["step"](**inputs)["state"]
    assert np.array_equal(stepped, expected), name
"""


@pytest.mark.slow
def test_models_load_where_cadsl_cannot_be_imported(tmp_path):
    """Since importing TensorFlow is slow, the same process shows that ours is a silent import."""
    cases = []
    for name, automaton in {
        "life.keras": cadsl.rule("B3/S23"),
        "life": cadsl.rule("B3/S23"),
        "mixture.keras": cadsl.parse(EIGHT_RULES),
        "values.keras": cadsl.parse(AWKWARD["wide values"]),
        "moves.keras": cadsl.load(ROOT / "specs" / "tasep.ca").replace(size="40"),
        "inputs.keras": cadsl.parse(AWKWARD["every input"]),
    }.items():
        automaton.compile(tmp_path / name)
        frames = automaton.run(steps=1, samples=2, backend="reference")[..., None].astype("float32")
        inputs = {key: plane[0] for key, plane in automaton.input_planes(1, samples=2).items()}
        inputs |= dict.fromkeys({"state", "previous"} & automaton.program.planes, frames[:, 0])
        cases.append((name, inputs, frames[:, 1]))
    (tmp_path / "cases.pickle").write_bytes(pickle.dumps(cases))
    command = [sys.executable, "-c", STRANGER, ROOT / "cadsl" / "cnn" / "tensorflow" / "quiet.py"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
