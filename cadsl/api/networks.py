"""An automaton as a Keras model: building it, feeding it, and reading it back after training."""

from dataclasses import replace
from math import prod
from typing import Any, Unpack, get_args

import numpy as np

from cadsl.api.inputs.options import Overrides, RunOptions, check_choice, check_keywords
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.run import begin_run
from cadsl.cnn.lowering import blueprint as lowering
from cadsl.cnn.lowering.allocation import check_selector
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.lowering.design import Layout, NetworkDesign, Selector
from cadsl.cnn.lowering.planes import make_value_planes
from cadsl.cnn.training import weights as training
from cadsl.engine.allocation import find_allocation_period, make_allocation_planes
from cadsl.engine.layered.values import collect_given_layers
from cadsl.engine.simulation import check_scheme_fits
from cadsl.engine.start import size_grid
from cadsl.engine.world import World, make_sample_places
from cadsl.model import limits
from cadsl.model.automaton import Automaton, MapAllocation, RandomAllocation
from cadsl.model.errors import CadslError
from cadsl.model.expr import Table
from cadsl.model.program import lower
from cadsl.model.rule import Rule

KerasModel = Any
"""A `keras.Model`. Only `cadsl.cnn` imports Keras, and only when a model is built."""


def build_blueprint(
    setup: Setup, layout: str | None, selector: str | None, trainable: bool = False
) -> Blueprint:
    """The network of an automaton. By default, a fixed allocation goes into a local selector."""
    program, spec = lower(setup.spec.automaton), setup.spec
    lowering.check_convolutional(program)
    check_scheme_fits(spec.automaton.update.scheme, spec.automaton.grid)
    fixed = program.is_allocated and not program.is_layered and _is_fixed(spec.automaton)
    design = NetworkDesign(
        check_choice("layout", layout or "staged", get_args(Layout)),
        check_choice("selector", selector or ("local" if fixed else "input"), get_args(Selector)),
        trainable=trainable,
    )
    if trainable:
        program.require_plain("a trainable network")
    if design.layout != "staged":
        program.require_plain(f"the `{design.layout}` layout")
    if program.is_allocated and design.selector != "input":
        program.require_plain(f"a `{design.selector}` selector")
        if not fixed:
            raise CadslError(
                f"a `{selector}` selector holds one allocation, but this one varies with the step "
                "or the sample; use `--selector input`"
            )
        grid = size_grid(spec)
        check_selector(design.selector, prod(grid.size), len(spec.automaton.rules))
        rules = make_allocation_planes(
            spec.automaton, spec.seed, make_sample_places(1), grid.volume, range(1)
        )
        design = replace(design, allocation=rules.reshape(grid.shape))
    return Blueprint(program, design, lowering.build_value_network(program, design))


def _is_fixed(automaton: Automaton) -> bool:
    """Whether the allocation is the same at every step and in every sample."""
    match automaton.allocation:
        case RandomAllocation(per_sample=True):
            return False
        case MapAllocation(cells) if cells.array.shape[1] > 1:
            return False
    return find_allocation_period(automaton) == 1


@check_keywords
def to_keras(
    setup: Setup,
    *,
    layout: str | None = None,
    selector: str | None = None,
    trainable: str | bool = False,
    weights: str = "exact",
    **options: Unpack[Overrides],
) -> KerasModel:
    """One step as a Keras model: float32 state values `[sample, *grid, 1]` in and out.

    A spec with layers also has an input for each, and an output for each variable one, by name.

    - `layout`: `"staged"`, `"fused"` to merge the one-hot layer into the encoder, or `"lookup"` to
      merge it into the table, which is quickest.
    - `selector`: `"local"` or `"dense"` to keep the allocation in the weights, or `"input"`.
    - `trainable`: `"table"`, `"allocation"` or `"both"`. True frees whichever the model has.
    - `weights`: `"exact"`, or `"random"` to draw the trainable ones. A `seed` then serves these
      alone, and a random allocation stays as the spec has it.

    Other options, such as `size` and `boundary`, are those of `CellularAutomaton.replace`.
    """
    seed = None
    if check_choice("kind of weights", weights, ("exact", "random")) == "random":
        trainable = trainable or True
        seed = apply_overrides(setup, seed=options.pop("seed", None)).spec.seed
    plan = build_blueprint(apply_overrides(setup, **options), layout, selector, bool(trainable))
    free = _list_free_layers(plan, trainable) if trainable else ()
    from cadsl.cnn.tensorflow.keras_model import build_keras_model

    model = build_keras_model(plan, free)
    if seed is not None:
        training.randomize(model, plan.program.states, seed)
    return model


def _list_free_layers(plan: Blueprint, trainable: str | bool) -> tuple[str, ...]:
    training.find_trained_table(plan.program)
    has_selector = plan.design.allocation is not None
    if trainable is True:
        trainable = "both" if has_selector else "table"
    free = training.FREE_LAYERS[
        check_choice("trainable part", trainable, tuple(training.FREE_LAYERS))
    ]
    if "selector" in free and not has_selector:
        raise CadslError(
            "this model has no allocation among its weights; that takes several rules, "
            "a fixed allocation such as `allocate random`, and a local or dense selector"
        )
    return free


def from_keras(setup: Setup, model: KerasModel) -> Setup:
    """The automaton that a model from `automaton.to_keras(trainable=...)` has been trained into."""
    from cadsl.api.simplification import simplify_rule

    known = setup.spec.automaton
    learned = training.read_back(known, build_blueprint(setup, None, None).design.allocation, model)
    rules = (
        simplify_rule(rule, learned) if _is_table(rule) and rule not in known.rules else rule
        for rule in learned.rules
    )
    learned = replace(learned, rules=tuple(rules))
    return Setup(replace(setup.spec, automaton=learned, expectations=()))


def _is_table(rule: Rule) -> bool:
    return any(isinstance(clause.outcome, Table) for clause in rule.clauses)


@check_keywords
def input_planes(
    setup: Setup,
    steps: int | None = None,
    *,
    selector: str | None = None,
    **options: Unpack[RunOptions],
) -> dict[str, np.ndarray]:
    """The inputs, beside its own outputs, with which a model repeats `automaton.run`.

    These are whichever of `random`, `phase`, `allocation`, `t` and the given layers it has, as
    `to_keras` builds it with the same `selector`. Each is `[step, sample, *grid, channel]`. Other
    options, such as `seed`, `samples`, `size` and `init`, are those of the run.
    """
    setup = apply_overrides(setup, steps=steps, **options)
    plan = build_blueprint(setup, None, selector)
    simulation = begin_run(setup, "reference", None).simulation
    times = range(setup.spec.length)
    timed = [plan.network.inputs[name] for name in plan.network.timed]
    size = sum(np.dtype(one.dtype).itemsize * one.channels for one in timed)
    limits.HISTORY_BYTES.check(size * len(times) * simulation.cells.size)
    sized, volume = simulation.automaton, simulation.cells.shape[1:]
    world = World(
        simulation.cells, seed=simulation.seed, layers=collect_given_layers(sized, volume)
    )
    if "allocation" in plan.network.timed and times:
        allocation = make_allocation_planes(
            sized, world.seed, world.resolve_places(), volume, times
        )
        world = replace(world, allocation=allocation)
    return {one.name: make_value_planes(plan.program, world, one, times) for one in timed}


@check_keywords
def random_planes(
    setup: Setup,
    steps: int | None = None,
    *,
    selector: str | None = None,
    **options: Unpack[RunOptions],
) -> np.ndarray:
    """The `random` input of `input_planes`: `[step, sample, *grid, channel]`."""
    planes = input_planes(setup, steps, selector=selector, **options)
    if "random" not in planes:
        raise CadslError("this automaton leaves nothing to chance, so it has no `random` input")
    return planes["random"]
