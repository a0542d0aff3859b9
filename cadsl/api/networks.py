"""An automaton as a Keras model: building it, feeding it, and reading it back after training."""

from dataclasses import replace
from math import prod
from typing import Any, get_args

import numpy as np

from cadsl.api.automaton import CellularAutomaton
from cadsl.api.run import DEFAULT_STEPS
from cadsl.cnn.lowering import blueprint as lowering
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.lowering.design import Layout, NetworkDesign, Selector
from cadsl.cnn.lowering.planes import TIMED, make_value_planes
from cadsl.cnn.training import weights as training
from cadsl.engine.allocation import find_allocation_period, make_allocation_planes
from cadsl.engine.start import size_grid
from cadsl.engine.world import World, make_sample_places
from cadsl.model import limits
from cadsl.model.automaton import Automaton, MapAllocation, RandomAllocation
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import Table
from cadsl.model.rule import Rule


def check_choice(option: str, value: Any, choices: tuple[str, ...]) -> Any:
    """The value of an option, if it is one of the choices."""
    if value not in choices:
        hint = suggest_spelling(str(value), choices) or f"; choose from {', '.join(choices)}"
        raise CadslError(f"no {option} `{value}`{hint}")
    return value


def build_blueprint(
    automaton: CellularAutomaton, layout: str | None, selector: str | None, trainable: bool = False
) -> Blueprint:
    """The network of an automaton. By default, a fixed allocation goes into a local selector."""
    program, spec = automaton.program, automaton.spec
    lowering.check_convolutional(program)
    fixed = program.is_allocated and _is_fixed(spec.automaton)
    design = NetworkDesign(
        check_choice("layout", layout or "staged", get_args(Layout)),
        check_choice("selector", selector or ("local" if fixed else "input"), get_args(Selector)),
        trainable=trainable,
    )
    if program.is_allocated and design.selector != "input":
        if not fixed:
            raise CadslError(
                f"a `{selector}` selector holds one allocation, but this one varies with the step "
                "or the sample; use `--selector input`"
            )
        grid = size_grid(spec)
        lowering.check_selector(design.selector, prod(grid.size), len(spec.automaton.rules))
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


def to_keras(
    automaton: CellularAutomaton,
    *,
    layout: str | None = None,
    selector: str | None = None,
    trainable: str | bool = False,
    weights: str = "exact",
    **options: Any,
) -> Any:
    """One step as a Keras model: float32 state values `[sample, *grid, 1]` in and out.

    - `layout`: `"staged"`, or `"fused"` to merge the encoder and the one-hot layer.
    - `selector`: `"local"` or `"dense"` to keep the allocation in the weights, or `"input"`.
    - `trainable`: `"table"`, `"allocation"` or `"both"`. True frees whichever the model has.
    - `weights`: `"exact"`, or `"random"` to draw the trainable ones. A `seed` then serves these
      alone, and a random allocation stays as the spec has it.

    Other options, such as `size` and `boundary`, are those of `CellularAutomaton.replace`.
    """
    seed = None
    if check_choice("kind of weights", weights, ("exact", "random")) == "random":
        trainable = trainable or True
        seed = automaton.replace(seed=options.pop("seed", None)).spec.seed
    plan = build_blueprint(automaton.replace(**options), layout, selector, bool(trainable))
    free = _list_free_layers(plan, trainable) if trainable else ()
    from cadsl.cnn.tensorflow.keras_model import build_keras_model

    model = build_keras_model(plan.network, free)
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


def from_keras(automaton: CellularAutomaton, model: Any) -> CellularAutomaton:
    """The automaton that a model from `automaton.to_keras(trainable=...)` has been trained into."""
    from cadsl.api.simplification import simplify_rule

    known = automaton.spec.automaton
    learned = training.read_back(
        known, build_blueprint(automaton, None, None).design.allocation, model
    )
    rules = (
        simplify_rule(rule, learned) if _is_table(rule) and rule not in known.rules else rule
        for rule in learned.rules
    )
    learned = replace(learned, rules=tuple(rules))
    return CellularAutomaton.of(replace(automaton.spec, automaton=learned, expectations=()))


def _is_table(rule: Rule) -> bool:
    return any(isinstance(clause.outcome, Table) for clause in rule.clauses)


def input_planes(
    automaton: CellularAutomaton,
    steps: int | None = None,
    *,
    selector: str | None = None,
    **options: Any,
) -> dict[str, np.ndarray]:
    """The `random`, `phase` and `allocation` inputs with which a model repeats `automaton.run`.

    Each is float32 `[step, sample, *grid, channel]`. Only those that the model has are given, as
    `to_keras` builds it with the same `selector`. Other options, such as `seed`, `samples`, `size`
    and `init`, are those of the run.
    """
    automaton = automaton.replace(steps=steps, **options)
    plan = build_blueprint(automaton, None, selector)
    simulation = automaton.simulation("reference")
    times = range(DEFAULT_STEPS if automaton.spec.steps is None else automaton.spec.steps)
    names = [name for name in plan.network.inputs if name in TIMED]
    limits.HISTORY_BYTES.check(4 * len(names) * len(times) * simulation.cells.size)
    world = World(simulation.cells, seed=simulation.seed)
    if "allocation" in names and times:
        sized, volume = simulation.automaton, world.cells.shape[1:]
        allocation = make_allocation_planes(sized, world.seed, world.located(), volume, times)
        world = replace(world, allocation=allocation)
    return {name: make_value_planes(plan.program, world, name, times) for name in names}


def random_planes(
    automaton: CellularAutomaton, steps: int | None = None, **options: Any
) -> np.ndarray:
    """The `random` input of `input_planes`: float32 `[step, sample, *grid, channel]`."""
    planes = input_planes(automaton, steps, **options)
    if "random" not in planes:
        raise CadslError("this automaton leaves nothing to chance, so it has no `random` input")
    return planes["random"]
