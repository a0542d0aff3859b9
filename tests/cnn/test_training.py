"""Training the networks, and reading their weights back as rules."""

import numpy as np
import pytest

import cadsl
from cadsl.model.errors import CadslError
from tests.cnn.rules import EIGHT_RULES
from tests.conftest import ROOT

pytestmark = pytest.mark.xdist_group("tensorflow")


def pairs(automaton, samples, **options):
    """Random frames and the frames after them, as a model takes and gives them."""
    frames = automaton.run(steps=1, samples=samples, backend="reference", **options)
    return tuple(frames[:, t, ..., None].astype(np.float32) for t in (0, 1))


def trainer(model, data, steps=150, rate=0.05):
    """A function that trains the model from given weights, and is compiled only once."""
    from cadsl.cnn.tensorflow.quiet import keras

    model.compile(keras.optimizers.Adam(rate), "mse")

    def train(weights):
        model.set_weights(weights)
        for variable in model.optimizer.variables[2:]:
            variable.assign(np.zeros(variable.shape))
        model.optimizer.iterations.assign(0)
        for _ in range(steps):
            model.train_on_batch(*data)
        return model

    return train


def behave_alike(a, b):
    options = {"steps": 3, "samples": 64, "init": "random", "seed": 0, "backend": "reference"}
    return np.array_equal(a.run(**options), b.run(**options))


@pytest.mark.parametrize(
    ("rule", "blank", "size"), [("wolfram 54", "wolfram 0", "32"), ("B3/S23", "B1/S1", "12x12")]
)
@pytest.mark.slow
def test_a_rule_is_learned_from_random_weights_in_every_seed(rule, blank, size):
    family = cadsl.rule(blank)
    data = pairs(cadsl.rule(rule), 48, size=size, init="random 0.5")
    train = trainer(family.to_keras(trainable="table"), data, steps=60)
    for seed in range(10):
        start = family.to_keras(weights="random", seed=seed)
        assert rule not in family.from_keras(start).source
        assert rule in family.from_keras(train(start.get_weights())).source


@pytest.mark.parametrize("selector", ["local", "dense"])
def test_an_allocation_is_learned_for_known_rules(selector):
    truth = cadsl.parse(EIGHT_RULES).replace(size="12")
    guess = truth.replace(seed=1)
    model = guess.to_keras(trainable="allocation", weights="random", selector=selector)
    assert [weight.path for weight in model.trainable_weights] == ["selector/kernel"]
    learned = guess.from_keras(trainer(model, pairs(truth, 512), 300)(model.get_weights()))
    assert learned.spec.automaton.rules == truth.spec.automaton.rules
    assert np.array_equal(learned.simulation().allocation(), truth.simulation().allocation())
    assert behave_alike(cadsl.parse(learned.source), truth)


def test_rules_and_allocation_are_learned_together():
    source = "states 2; grid 16; rule a = wolfram {}; rule b = wolfram {}; allocate random a, b"
    truth, guess = cadsl.parse(source.format(30, 90)), cadsl.parse(source.format(0, 0))
    model = guess.to_keras(trainable="both", weights="random", layout="fused")
    learned = guess.from_keras(trainer(model, pairs(truth, 128), 300)(model.get_weights()))
    assert {rule.notation for rule in learned.spec.automaton.rules} == {"wolfram 30", "wolfram 90"}
    assert behave_alike(learned, truth)


def test_the_seed_of_random_weights_leaves_a_random_allocation_alone():
    automaton = cadsl.parse(EIGHT_RULES)
    model = automaton.to_keras(trainable="table", weights="random", seed=9)
    learned = automaton.from_keras(model).spec.automaton
    assert learned.allocation == automaton.spec.automaton.allocation
    assert learned.rules != automaton.spec.automaton.rules


def test_exact_weights_read_back_as_the_rules_were_written():
    automaton = cadsl.parse(EIGHT_RULES)
    assert automaton.from_keras(automaton.to_keras(trainable=True)).source == automaton.source


@pytest.mark.parametrize(
    "source",
    [
        "states a = 5, b = -3, c = 1001; grid 9 x 7\n"
        "rule r {{ a -> b when count(c) >= {}; b -> c; c -> a when count(c) == 1 }}",
        "states 2; grid 20; update second_order; rule r {{ _ -> 1 - self when sum() == {} - 1 }}",
    ],
)
def test_a_table_with_no_usual_name_reads_back_as_clauses(source):
    before, after = cadsl.parse(source.format(2)), cadsl.parse(source.format(3))
    model = before.to_keras(trainable=True)
    model.set_weights(after.to_keras(trainable=True).get_weights())
    learned = before.from_keras(model)
    assert "table" not in learned.source
    assert behave_alike(cadsl.parse(learned.source), after)


@pytest.mark.parametrize(
    ("name", "blank"),
    [
        ("critters", "rule r { [a b; c d] -> [a b; c d] }"),
        ("cyclic", "rule r { _ -> 0 when count((self + 1) % 12 in von_neumann) == 1 }"),
    ],
)
def test_block_and_cyclic_rules_are_learned(name, blank):
    truth = cadsl.load(ROOT / "specs" / f"{name}.ca").replace(size="16x12", init="random")
    guess = cadsl.parse(f"states {len(truth.program.states)}; grid 16 x 12; {blank}")
    before, after = pairs(truth, 32)
    model = guess.to_keras(trainable="table")
    planes = {key: plane[0] for key, plane in guess.input_planes(1, samples=32).items()}
    train = trainer(model, ({"state": before} | planes if planes else before, after), rate=0.3)
    learned = cadsl.parse(guess.from_keras(train(model.get_weights())).source)
    assert np.array_equal(pairs(learned, 32, init=before[..., 0])[1], after)
    assert name == "cyclic" or behave_alike(learned, truth)


@pytest.mark.parametrize(
    ("source", "clause"),
    [
        ("states 3; rule r {{ 0 -> {{1: 0.3, 2: 0.1}} when count(1) >= {} }}", "{1: 0.3, 2: 0.1}"),
        ("states 2; update async 0.25; rule r {{ 0 -> 1 when count(1) == {} }}", "{1: 0.25}"),
        ("states -1, 1; update checkerboard; rule r {{ _ -> -self when sum() > {} }}", "checker"),
        ("states 2; outside 9; rule r {{ 1 -> {{0: 0.5}} when count(1) < {} }}", "{0: 0.5}"),
    ],
)
def test_tables_with_chance_or_a_checkerboard_read_back(source, clause):
    before, after = (cadsl.parse("grid 8 x 6; " + source.format(n)) for n in (2, 4))
    model = before.to_keras(trainable=True)
    model.set_weights(after.to_keras(trainable=True).get_weights())
    learned = before.from_keras(model)
    assert clause in learned.source
    assert behave_alike(cadsl.parse(learned.source), after)


def test_models_that_cannot_be_read_back_are_refused():
    life = cadsl.rule("B3/S23")
    peeking = cadsl.parse("states 2; grid 8; rule r { [a b] -> [b a] when cell(2) == 1 }")
    with pytest.raises(CadslError, match="no model that"):
        life.from_keras(cadsl.rule("wolfram 30").to_keras())
    with pytest.raises(CadslError, match="reads nothing but its block"):
        peeking.from_keras(peeking.to_keras(weights="random"))
    diverged = life.to_keras(trainable=True)
    diverged.get_layer("rule_table").set_weights([np.full((18, 1), np.nan)])
    with pytest.raises(CadslError, match="not finite"):
        life.from_keras(diverged)
