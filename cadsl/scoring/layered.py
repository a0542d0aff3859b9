"""Scoring a layered automaton on observed frames, one step after another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.layered.values import collect_given_layers, make_start_layers
from cadsl.engine.world import Backend, World
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError, Location, blame
from cadsl.model.expr import Convolve, Read, walk
from cadsl.model.layered.passes import Assign, Gather, list_expressions
from cadsl.model.layered.probing import draws_numbers
from cadsl.model.neighborhood import find_reach
from cadsl.model.program import lower
from cadsl.model.spec import Spec
from cadsl.scoring.score import Score

_TOLERANCE = 1e-4
"""How far a real layer may be from its prediction, as a share of the layer's largest value."""


def score_layered(
    spec: Spec,
    histories: Sequence[History],
    backend: Backend,
    on_cells: Callable[[int], object],
    is_certain: bool = False,
) -> Score:
    """As `add_up_score`. A deterministic step must also give the layers that were recorded.

    Moves draw their priorities; if that never matters, a step `is_certain` all the same.
    """
    scorer = _LayeredScorer(spec, backend)
    if is_certain:
        scorer.score = Score(False, False)
    for history in histories:
        with blame(Location(history.name)):
            for world in scorer.visit_worlds(history):
                scorer.add(history, world)
                on_cells(world.cells.size)
    return scorer.score


class _LayeredScorer:
    def __init__(self, spec: Spec, backend: Backend) -> None:
        self.automaton, self.seed, self.backend = spec.automaton, spec.seed, backend
        self.program = lower(self.automaton)
        if self.program.is_random and len(self.automaton.states) == 1:
            raise CadslError("chances are scored for states, and this random spec has only layers")
        self.score = Score.start(self.automaton)

    def visit_worlds(self, history: History) -> Iterator[World]:
        """Each frame that has a next, with the layers that were not recorded carried along."""
        automaton, cells, volume = self.automaton, history.cells, history.cells.shape[2:]
        carried = self._start_unrecorded(history)
        given = collect_given_layers(automaton, volume)
        looks_back = "previous" in self.program.planes
        for step in range(cells.shape[1] - 1):
            recorded = {name: values[:, step].copy() for name, values in history.layers.items()}
            previous = cells[:, max(0, step - 1)].copy() if looks_back else None
            layers = given | carried | recorded
            world = World(cells[:, step].copy(), step, self.seed, previous, layers=layers)
            if self.program.is_allocated:
                times = range(step, step + 1)
                planes = make_allocation_planes(
                    automaton, self.seed, world.resolve_places(), volume, times
                )
                world = replace(world, allocation=planes)
            if step or not looks_back:
                yield world
            if carried and not self.program.is_random:
                ahead = self.backend(self.program, world, 1)[0].layers
                carried = {name: ahead[name] for name in carried}

    def _start_unrecorded(self, history: History) -> dict[str, np.ndarray]:
        """The spec's start of each variable layer that the data lacks, if the data settles it."""
        automaton = self.automaton
        lacking = [
            one for one in automaton.layers if not (one.is_given or one.name in history.layers)
        ]
        clauses = [clause for rule in automaton.rules for clause in rule.clauses]
        assigned = {one.layer for clause in clauses for one in clause.assignments}
        has_moves = any(clause.partner or clause.is_block for clause in clauses)
        is_open = self.program.is_random or history.hidden is not None
        for layer in lacking:
            changes = layer.name in assigned or (has_moves and layer.travels)
            if (changes and is_open) or (layer.initial and draws_numbers([layer.initial])):
                raise CadslError(
                    f"these frames do not tell the layer `{layer.name}`; "
                    "give an .npz that holds it beside `frames`, "
                    "as `run -o` and `discover --cleaned` write"
                )
        if not lacking:
            return {}
        start = make_start_layers(automaton, World(history.cells[:, 0], 0, self.seed))
        return {layer.name: start[layer.name] for layer in lacking}

    def add(self, history: History, world: World) -> None:
        """Score the step that leaves a world."""
        score, step, states = self.score, world.step + 1, self.program.states
        after, inside = history.cells[:, step], world.cells < len(states)
        scored = inside
        if history.hidden is not None:
            first = world.step - (world.previous is not None)
            unseen = history.hidden[:, first:step].max(axis=1)
            if self._takes_holes_as_outside():
                world = replace(world, cells=np.where(unseen, np.uint8(len(states)), world.cells))
            else:
                unseen = self._spread_holes(unseen)
            scored = inside & ~unseen & ~history.hidden[:, step]
        layers = {}
        if score.is_stochastic:
            predicted, wrong = score.add_step(self.automaton, world, after, scored, self.backend)
        else:
            ahead = self.backend(self.program, world, 1)[0]
            predicted, wrong = ahead.cells, scored & (ahead.cells != after)
            layers = {
                n: (world.layers[n], a[:, step], ahead.layers[n]) for n, a in history.layers.items()
            }
        steps = [(step, sample) for sample in range(len(after))]
        score.add_mismatches(history, steps, wrong, (world.cells, after, predicted))
        for name, (before, seen, expected) in layers.items():
            margin = _TOLERANCE * np.abs(expected).max() if seen.dtype.kind == "f" else 0
            differs = scored & ~wrong & (np.abs(seen - expected.astype(float)) > margin)
            score.add_mismatches(history, steps, differs, (before, seen, expected), name)
            wrong = wrong | differs
        score.scored += int(np.count_nonzero(scored))
        score.skipped += int(np.count_nonzero(inside != scored))

    def _takes_holes_as_outside(self) -> bool:
        """Whether chances depend on the whole map, so that holes would leave nothing to score.

        They are then those that a forecast from the same map would give.
        """
        assert self.program.procedure is not None
        is_global = any(isinstance(one, Gather) for one in self.program.procedure.passes)
        return is_global and self.score.is_stochastic and self.program.states.outside is not None

    def _spread_holes(self, hidden: np.ndarray) -> np.ndarray:
        """The cells within a step's reach of a hole."""
        from scipy.ndimage import maximum_filter

        if not hidden.any():
            return hidden
        assert self.program.procedure is not None
        reach = np.zeros(3, int)
        for one in self.program.procedure.passes:
            if not isinstance(one, Assign):
                raise CadslError("a missing cell may sway this rule anywhere, so it needs them all")
            nodes = walk(list_expressions([one]))
            places = [node.offset for node in nodes if isinstance(node, Read)]
            places += [node.neighborhood.reach for node in nodes if isinstance(node, Convolve)]
            reach += find_reach(places)
        modes = ["wrap" if edge.kind == "periodic" else "nearest" for edge in self.program.edges]
        return maximum_filter(
            hidden, [1, *2 * reach[::-1] + 1], mode=[*["wrap"] * (4 - len(modes)), *modes[::-1]]
        )
