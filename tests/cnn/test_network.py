"""The weights, tried in NumPy alone."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import cadsl
from cadsl.api.networks import build_blueprint
from cadsl.cnn.graph import layers
from cadsl.cnn.lowering import blueprint as lowering
from cadsl.cnn.lowering import tabulation
from cadsl.cnn.lowering.chance import Thresholds
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.planes import make_value_inputs
from cadsl.cnn.verification import verify
from cadsl.engine import reference
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.program import lower
from tests.cnn.rules import AWKWARD, BOSCO, EIGHT_RULES
from tests.conftest import ROOT
from tests.random_rules import FAMILIES, random_automaton, random_world


def reduced(numbers):
    """Numbers cut to the 8 significant bits of bfloat16. What survives this survives TF32."""
    bits = np.asarray(numbers, np.float32).view(np.uint32)
    return (bits & 0xFFFF0000).view(np.float32)


def at_reduced_precision(network):
    """The network as an accelerator runs it: factors cut short, and sums in float32."""

    def run(inputs):
        outputs = {}
        for layer in network.layers:
            args = [outputs[source] for source in layer.inputs]
            if isinstance(layer, layers.Input):
                output = layer.forward(inputs[layer.name])
            elif isinstance(layer, layers.Weighted) and not isinstance(layer, layers.RowLookup):
                worst = replace(layer, kernel=abs(layer.kernel)).forward(abs(args[0]))
                assert worst.max() <= 1 << 24
                output = replace(layer, kernel=reduced(layer.kernel)).forward(reduced(args[0]))
            else:
                output = layer.forward(*args)
            outputs[layer] = output.astype(np.int32) if output.dtype.kind == "i" else output
        return outputs[network.outputs["state"]]

    return run


def network_of(automaton, layout=None, selector=None):
    return build_blueprint(automaton.setup, layout, selector).network


@pytest.mark.parametrize(
    "shrunk",
    [(), ("MOST_CODES",), ("MOST_CODES", "WIDEST_ONE_HOT")],
    ids=["conditions", "terms", "arithmetic"],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_rules_are_exact_at_reduced_precision(family, shrunk, monkeypatch):
    for bound in shrunk:
        monkeypatch.setattr(tabulation, bound, 0)
    lowering.plan_stages.cache_clear()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        automaton = random_automaton(rng, family)
        program, world = lower(automaton), random_world(rng, automaton)
        network = lowering.build_value_network(
            program, NetworkDesign(("staged", "fused")[seed % 2])
        )
        stepped = at_reduced_precision(network)(make_value_inputs(program, world, network.inputs))
        expected = program.states.decode(reference.advance(program, world, 1)[0].cells)
        assert np.array_equal(stepped.ravel(), expected.ravel()), seed
    lowering.plan_stages.cache_clear()


@pytest.mark.parametrize("layout", ["staged", "fused", "lookup"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rules_are_exact_at_reduced_precision(name, layout):
    plan = build_blueprint(cadsl.parse(AWKWARD[name]).setup, layout, None)
    assert verify(at_reduced_precision(plan.network), plan)
    assert plan.network.width <= 512


def test_reduced_precision_would_spoil_a_code_that_was_not_split(monkeypatch):
    monkeypatch.setattr("cadsl.cnn.lowering.encoder.FACTOR_BITS", 24)
    plan = build_blueprint(cadsl.parse(AWKWARD["long code"]).setup, None, None)
    verify(plan.network, plan)
    with pytest.raises(CadslError, match="differs from the reference"):
        verify(at_reduced_precision(plan.network), plan)


def test_an_elementary_rule_has_the_papers_weights():
    network = network_of(cadsl.rule("wolfram 54"))
    weights = {network.names[layer]: layer.weights for layer in network.layers}
    assert list(weights) == ["state", "boundary", "encoder", "one_hot", "rule_table"]
    assert weights["encoder"]["kernel"].ravel().tolist() == [4, 2, 1]
    assert weights["rule_table"]["kernel"].ravel().tolist() == [54 >> i & 1 for i in range(8)]


def test_every_elementary_rule_has_forty_fused_parameters():
    written = cadsl.parse("states down = -1, up = 1\ngrid 9\nrule r { _ -> cell(1) }")
    for automaton in [written, *(cadsl.rule(f"wolfram {code}") for code in range(0, 256, 3))]:
        assert network_of(automaton, "fused").parameters == 40


@pytest.mark.parametrize("layout", ["staged", "fused"])
def test_size_follows_the_conditions(layout):
    assert network_of(cadsl.rule(BOSCO), layout).parameters < 5_000


@pytest.mark.parametrize(
    "name", ["bosco", "wireworld", "cyclic", "traffic", "ising", "critters", "forest_fire"]
)
def test_the_gallery_has_the_papers_layers(name):
    network = network_of(cadsl.load(ROOT / "specs" / f"{name}.ca"), "staged")
    assert {"encoder", "one_hot", "rule_table"} <= set(network.names.values())


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        ('rule r = "B2-a/S12"', 512),
        ('rule r = "R30,C0,M1,S1000..1800,B1000..1400,NM"', 16),
        ("states 3; grid 2d; rule r { _ -> (self + 1) % 3 when count((self + 1) % 3) > 2 }", 27),
        ("states 3; grid 2d; rule r { [a b; c d] -> [d a; b c] when count(2) > 1 }", 81 * 4),
    ],
)
def test_a_table_is_over_whichever_terms_keep_it_short(source, codes):
    plan = build_blueprint(cadsl.parse(source).setup, "staged", None)
    widths = {name: layer.channels for layer, name in plan.network.names.items()}
    assert widths["one_hot"] == codes
    assert verify(at_reduced_precision(plan.network), plan)


def test_golly_rules_are_exact_and_narrow(golly):
    for name in ("WireWorld", "Langtons-Loops", "Tempesti"):
        plan = build_blueprint(cadsl.rule(f"{golly}/Rules/{name}.rule").setup, None, None)
        assert verify(plan.network, plan)
        assert plan.network.parameters < 100_000
        assert plan.network.width <= 9


def test_uniform_numbers_rank_as_the_draws_do_even_beside_a_threshold():
    middle, top = 1 << 31, (1 << 32) - 1
    thresholds = np.array([1, 4, 5, middle, middle + 4, middle + 5, top - 4, top], np.uint32)
    lottery = Thresholds(thresholds)
    near = (thresholds[:, None].astype(np.int64) + np.arange(-300, 300)).clip(0, top)
    draws = near.astype(np.uint32)
    uniform = lottery.uniform(draws)
    assert uniform.dtype == np.float32
    assert np.array_equal(
        np.searchsorted(lottery.cutoffs(), uniform, "right"), lottery.ranks(draws)
    )
    assert abs(uniform - draws / 2**32).max() < 3e-7


def test_ordinary_uniform_numbers_give_the_probabilities():
    network = network_of(cadsl.parse("states 3\ngrid 8\nrule r { 0 -> {1: 1e-9, 2: 0.25} }"))

    def stepped(random):
        random = np.array(random, np.float32).reshape(1, -1, 1)
        return network({"state": np.zeros_like(random), "random": random}).ravel()

    assert stepped([0, 0.8e-9, 1.2e-9, 0.2499, 0.2501, 1]).tolist() == [1, 1, 2, 2, 0, 0]
    assert stepped(np.random.default_rng(0).random(100_000)).mean() == pytest.approx(0.5, abs=0.01)


def test_the_planes_repeat_a_seeded_run():
    automaton = cadsl.parse(AWKWARD["every input"]).replace(seed=7, samples=3)
    network, planes = network_of(automaton), automaton.input_planes(6)
    assert list(network.inputs) == ["state", "random", "previous", "phase", "allocation"]
    assert np.array_equal(automaton.random_planes(6), planes["random"])
    frames = automaton.run(steps=6, backend="reference")[..., None]
    for t in range(6):
        inputs = {name: plane[t] for name, plane in planes.items()}
        inputs |= {"state": frames[:, t], "previous": frames[:, max(t - 1, 0)]}
        assert np.array_equal(network(inputs), frames[:, t + 1])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("grid 8\nupdate sequential", {}, "not one convolution; use `update checkerboard`"),
        ("grid 8\nupdate random_order", {}, "not one convolution"),
        ("grid 1d infinite", {}, "not one convolution; use `--boundary periodic`"),
        ("grid 8", {"layout": "fusd"}, "did you mean `fused`"),
        ("grid 8", {"selector": "sparse"}, "choose from local, dense, input"),
        ("grid 8", {"trainable": "allocation"}, "no allocation among its weights"),
        ("grid 8\nrule b = wolfram 90\nstep a then b", {"trainable": True}, "between the phases"),
        (
            "grid 8\nrule b = wolfram 90\nallocate random a, b per step",
            {"selector": "dense"},
            "use `--selector input`",
        ),
    ],
)
def test_what_is_no_network_is_refused_with_advice(source, options, message):
    with pytest.raises(CadslError, match=message):
        cadsl.parse(f"states 2\nrule a = wolfram 30\n{source}").to_keras(**options)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (EIGHT_RULES, {"selector": "dense", "size": "1000000"}, "weights.*8,000,000,000,000"),
        ("states 2\ngrid 3d\nrule r { _ -> cell(500, 500, 500) }", {}, "weights.*1,003,003,001"),
        ("states 0, 16777217\ngrid 8\nrule r { _ -> cell(1) }", {}, "float32.*16,777,217"),
    ],
)
def test_a_network_past_a_limit_is_refused_with_its_size(source, options, message):
    with pytest.raises(LimitError, match=message):
        cadsl.parse(source).to_keras(**options)


def test_bare_weights_need_no_tensorflow(tmp_path):
    script = (
        "import sys, cadsl; cadsl.rule('B3/S23').compile(emit='npz');"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with np.load(tmp_path / "B3_S23.npz") as saved:
        listing = json.loads(saved["layers"].item())
        kernel, entries = saved["encoder/kernel"][:, :, 0, 0], saved["rule_table/kernel"][:, 0]
    assert [layer["kind"] for layer in listing][2:] == ["Convolution", "OneHot", "Pointwise"]
    assert listing[1]["edges"] == ["periodic", "periodic"]
    for window in np.indices((2,) * 9).reshape(9, -1).T.reshape(-1, 3, 3):
        neighbors = window.sum() - window[1, 1]
        alive = neighbors == 3 or (window[1, 1] and neighbors == 2)
        assert entries[int((kernel * window).sum())] == alive
