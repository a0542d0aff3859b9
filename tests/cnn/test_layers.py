"""Layers, moves and real numbers in networks and in the `tf` back end."""

import json

import numpy as np
import pytest

import cadsl
from cadsl.api.inputs.setup import Setup
from cadsl.api.networks import build_blueprint
from cadsl.cnn.tensorflow import backend
from cadsl.cnn.verification import verify
from cadsl.engine.simulation import Simulation
from cadsl.language.reader import parse_spec
from cadsl.model.errors import CadslError
from tests.cnn.rules import AWKWARD_LAYERS
from tests.conftest import ROOT
from tests.random_layered import (
    REAL_FAMILIES,
    WHOLE_FAMILIES,
    assert_backend_agrees,
    random_layered_spec,
)

FAMILIES = [name for name in WHOLE_FAMILIES + REAL_FAMILIES if name not in ("sweeps", "events")]
uses_tensorflow = pytest.mark.xdist_group("tensorflow")


def draw_spec(family, seed, dims=None):
    return random_layered_spec(np.random.default_rng([seed, *family.encode()]), family, dims)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_weights_of_random_specs_agree_with_the_reference(family):
    for seed in range(2):
        plan = build_blueprint(Setup(draw_spec(family, seed)), None, None)
        assert verify(plan.network, plan)


@uses_tensorflow
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "allocated"])
@pytest.mark.slow
def test_the_back_end_agrees_with_the_reference(family):
    assert_backend_agrees(
        draw_spec(family, 2, dims=1 if family == "moves" else None), backend.advance
    )


@uses_tensorflow
@pytest.mark.parametrize("family", ["given", "gathers", "reals", "kernels"])
def test_a_reloaded_model_agrees_with_the_reference(family, tmp_path):
    from cadsl.api.compile import compile_to

    assert compile_to(Setup(draw_spec(family, 3)), tmp_path / "model.keras").verified


@uses_tensorflow
@pytest.mark.parametrize("name", AWKWARD_LAYERS)
@pytest.mark.slow
def test_awkward_specs_run_and_compile(name, tmp_path):
    automaton = cadsl.parse(AWKWARD_LAYERS[name])
    assert_backend_agrees(automaton.spec, backend.advance)
    for output in ("model.npz", "model.keras"):
        assert automaton.compile(tmp_path / output).verified


@uses_tensorflow
def test_a_long_run_cycles_through_a_given_layer(monkeypatch):
    source = "states 3; grid 5; layer soil given; rule r { _ -> {(self + soil) % 3: 0.5} }"
    soil = np.random.default_rng(0).integers(3, size=(70, 5))
    spec = parse_spec(source, layers={"soil": soil})
    monkeypatch.setattr(backend, "_CHUNK_CELLS", 40)
    tried, right = (Simulation(spec, backend=b).record(150) for b in (backend.advance, None))
    assert np.array_equal(tried, right)


@uses_tensorflow
@pytest.mark.parametrize("value", ["u * 1e10 * x", "clamp(sqrt(2 - t - x), 0, 1)"])
def test_an_overflow_stops_the_run_where_the_reference_stops(value):
    automaton = cadsl.parse(f"layer u real; grid 2; init u = 1; rule r {{ _ -> u = {value} }}")
    messages = []
    for name in ("tf", "reference"):
        with pytest.raises(CadslError, match=r"after step \d, the layer `u` is") as caught:
            automaton.run(steps=20, backend=name, final=True)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@uses_tensorflow
def test_a_saved_model_rolls_out_states_and_layers(tmp_path):
    from cadsl.cnn.tensorflow.quiet import tf

    source = """
        states 2; grid 7; layer Age in 0..9; layer soil real given
        rule r { 1 to 0 at 1 -> {swap: soil}, Age = t % 10 }"""
    spec = parse_spec(source, layers={"soil": np.linspace(0.3, 1, 7)})
    automaton = cadsl.CellularAutomaton(Setup(spec)).replace(samples=2, steps=6)
    run = automaton.simulation(backend="reference")
    start = {"state": run.cells, "Age": run.layers["Age"]}
    start = {name: np.reshape(plane, (2, 7, 1)).astype("float32") for name, plane in start.items()}
    planes = automaton.input_planes()
    assert list(planes) == ["random", "t", "soil"]
    planes["soil"] = planes["soil"][:1]
    loaded = tf.saved_model.load(str(automaton.compile(tmp_path / "model").path))
    rolled = loaded.signatures["rollout"](steps=6, **start, **planes)
    assert np.array_equal(rolled["frames"][..., 0], automaton.run(backend="reference"))
    run.advance(6)
    assert np.array_equal(np.ravel(rolled["Age"][:, -1]), run.layers["Age"].ravel())


@uses_tensorflow
def test_another_keras_back_end_is_refused(monkeypatch):
    from cadsl.cnn.tensorflow.quiet import keras

    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(CadslError, match=r"Keras on jax.*cannot hold layers"):
        cadsl.load(ROOT / "specs" / "hpp.ca").to_keras()


def test_inputs_have_names_that_tensorflow_takes():
    setup = cadsl.parse(AWKWARD_LAYERS["names of the model's own"]).setup
    names = {"state", "state_", "phase", "boundary", "Frames_", "layer_5", "Phase_"}
    assert set(build_blueprint(setup, None, None).network.inputs) == names


def test_a_spec_without_states_has_only_its_layers(tmp_path):
    automaton = cadsl.load(ROOT / "specs" / "gray_scott.ca")
    compiled = automaton.compile(tmp_path / "weights.npz", show_step=True)
    assert [layer.name for layer in compiled.layers if layer.kind == "input"] == ["u", "v"]
    assert list(compiled.step)[-2:] == ["u.next", "v.next"]
    with np.load(compiled.path) as saved:
        assert list(json.loads(saved["outputs"].item())) == ["u", "v"]
        assert saved["convolution/kernel"][1, :, 0, 0].tolist() == [0.2, -1, 0.2]


def test_verification_notices_a_real_layer_that_is_slightly_off():
    plan = build_blueprint(cadsl.load(ROOT / "specs" / "lenia.ca").setup, None, None)
    with pytest.raises(CadslError, match="`u` differs from the reference"):
        verify(lambda inputs: plan.network(inputs) + 1e-4, plan)


@pytest.mark.parametrize("layer", ["", "layer age in 0..3"])
def test_a_block_follows_the_rule_of_its_first_cell(layer):
    automaton = cadsl.parse(f"""
        states 2; grid 8 x 6 periodic, reflect; {layer}
        rule left {{ [a b; c d] -> [b d; a c] }}
        rule right {{ [a b; c d] -> [c a; d b] }}
        allocate random left, right""")
    rules = np.random.default_rng(0).integers(2, size=(6, 8))
    automaton = automaton.replace(allocation=rules, steps=2)
    network, planes = build_blueprint(automaton.setup, None, None).network, automaton.input_planes()
    frames = automaton.run(backend="reference")[None, ..., None]
    for t in range(2):
        inputs = {name: plane[t] for name, plane in planes.items()}
        inputs |= {"state": frames[:, t], "age": frames[:, t], "allocation": rules[None, ..., None]}
        assert np.array_equal(network.name_outputs(network(inputs))["state"], frames[:, t + 1])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("kawasaki", {}, "`update random_order`"),
        ("avalanches", {}, "`topple until stable`"),
        ("wator", {"layout": "fused"}, "the `fused` layout cannot hold layers"),
        ("wator", {"trainable": True}, "a trainable network cannot hold layers"),
    ],
)
def test_what_no_network_holds_is_refused_by_name(name, options, message):
    with pytest.raises(CadslError, match=message):
        cadsl.load(ROOT / "specs" / f"{name}.ca").to_keras(**options)
