"""Golly's History, Super and Investigator rules: a two-state rule with states that mark or steer.

Each family is written as clauses around two tests of the two-state rule: birth and survival.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.probe import Probe
from cadsl.formats.rules.strings.birth_survival import list_with_centre
from cadsl.model.core.reduction import find_ranges, test_membership
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError
from cadsl.model.expr import FALSE, Count, Expr, State, Table, apply
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States


class _TwoStateRule(NamedTuple):
    """`lives` has an axis for the centre, and then one for each cell `around` it."""

    lives: np.ndarray
    around: Neighborhood

    def test_birth(self, alive: Iterable[int]) -> Expr:
        """Whether a dead cell is born, if neighbors in these states count as alive."""
        return self._test(self.lives[0], tuple(map(State, alive)))

    def test_death(self, alive: Iterable[int]) -> Expr:
        """Whether a live cell dies, if neighbors in these states count as alive."""
        return self._test(~self.lives[1], tuple(map(State, alive)))

    def test_touches(self, states: Iterable[int]) -> Expr:
        """Whether any neighbor is in one of the states."""
        return apply(">", Count(tuple(map(State, states)), self.around), 0)

    def test_avoids(self, states: Iterable[int]) -> Expr:
        """Whether no neighbor is in one of the states."""
        return apply("==", Count(tuple(map(State, states)), self.around), 0)

    def _test(self, holds: np.ndarray, alive: tuple[State, ...]) -> Expr:
        sums = np.indices(holds.shape).sum(axis=0)
        counts = np.unique(sums[holds]).tolist()
        if np.array_equal(np.isin(sums, counts), holds):
            return (
                test_membership(Count(alive, self.around), find_ranges(counts)) if counts else FALSE
            )
        cells = tuple(Count(alive, Neighborhood.of([place])) for place in self.around.weights)
        return apply("==", Table(cells, Diagram.of_table(holds)), 1)


def _change(sources: Iterable[int], outcome: int, guard: Expr | None = None) -> Clause:
    return Clause(tuple(sources), State(outcome), guard)


def _write_history(base: _TwoStateRule) -> list[Clause]:
    """Odd states are alive. 2 was alive once, 3 to 5 are marked, and 6 is a wall that kills."""
    alive = (1, 3, 5)
    born, dies = base.test_birth(alive), apply("or", base.test_death(alive), base.test_touches([6]))
    return [
        _change([0, 2], 1, born),
        _change([4], 3, born),
        _change([1], 2, dies),
        _change([3, 5], 4, dies),
    ]


def _write_super(base: _TwoStateRule) -> list[Clause]:
    """History with colours that births inherit, and labels in the even states from 14 up."""
    alive, trailing, trailless = range(1, 26, 2), (9, 11), range(13, 26, 2)
    walled = base.test_touches([6])
    born, dies = base.test_birth(alive), apply("or", base.test_death(alive), walled)
    unmarked = (0, 2, *range(10, 26, 2))

    def inherit(outcome: int, parents: Iterable[int], tolerated: Iterable[int]) -> Clause:
        strangers = sorted(set(alive) - {*parents, *tolerated})
        agree = apply("and", base.test_touches(parents), base.test_avoids(strangers))
        return _change(unmarked, outcome, apply("and", born, agree))

    return [
        _change([7, 8, *range(13, 26)], 0, walled),
        *(_change([state], state + 1, dies) for state in (1, 3, 7, *trailing)),
        _change([5], 4, dies),
        _change(trailless, 0, dies),
        _change([4], 3, born),
        _change([8], 7, born),
        *(inherit(state, [state], [7]) for state in trailing),
        *(inherit(state, [state], [3]) for state in trailless),
        inherit(13, [7, *trailless], []),
        _change(unmarked, 1, born),
        _change([14], 0),
        _change([16], 14, base.test_touches([*alive, 14])),
        _change([18], 22, base.test_touches([22])),
        _change([20], 18, base.test_touches([18])),
        _change([22], 20, base.test_touches([20])),
        _change([24], 18, base.test_touches([*alive, 14, 18])),
    ]


def _write_investigator(base: _TwoStateRule) -> list[Clause]:
    """States from 2 up stay or blink, and force, forbid or take part in the fate of 0 and 1."""
    alive = (1, 2, 4, 6, 8, 10, 12, 15, 16)
    killers, eggs, catalysts = (2, 3, 6, 7, 14, 16), (8, 9, 12, 13, 14), (15, 16)
    may_be_born = apply("or", base.test_avoids(catalysts), base.test_touches([1]))
    blinkers = ((6, 7), (10, 11), (12, 13), (19, 20))
    return [
        _change([0], 1, base.test_touches(eggs)),
        _change([0], 1, apply("and", may_be_born, base.test_birth([*alive, 17, 19]))),
        _change([1], 0, apply("or", base.test_touches(killers), base.test_death([*alive, 18, 20]))),
        *(_change([old], new) for pair in blinkers for old, new in (pair, pair[::-1])),
    ]


class _Annotation(NamedTuple):
    """How to write a family's clauses, and the colour that Golly gives each of its states."""

    write: Callable[[_TwoStateRule], list[Clause]]
    colors: str


FAMILIES = {
    "history": _Annotation(_write_history, "303030 00ff00 000080 d8ffd8 ff0000 ffff00 606060"),
    "super": _Annotation(
        _write_super,
        "303030 00ff00 0000a0 ffd8ff ff0000 ffff00 606060 ff69b4 800080 00bfff 004080 40e0d0 "
        "008040 ffffff ff6347 fa8072 db7093 ffa500 f5deb3 00ffff c0c0c0 c0ff80 ffb6c1 00ff7f "
        "010101 ff007f",
    ),
    "investigator": _Annotation(
        _write_investigator,
        "000000 00ec5b 00c0fe fe0000 fefefe 4b4b4b ef29fe 400080 fee600 968000 82c800 007828 "
        "fe8c00 8c4600 0000fe c0c0c0 808080 fe708c ae00a8 00987f 00493b",
    ),
}


def annotate_rule(base: ImportedRule, family: str) -> ImportedRule:
    """The rule of a family on a base of radius 1. One with B0 and Smax is inverted, as in Golly."""
    if len(base.states) != 2:
        raise CadslError(f"`{family.title()}` follows a rule of 2 states, not {len(base.states)}")
    places = list_with_centre(base.neighborhood)
    lives = Probe.of(base.rule, base.states, 2).tabulate(places, 2).reshape((2,) * len(places)) == 1
    if lives.flat[0]:
        if not lives.flat[-1]:
            raise CadslError(
                f"`{family.title()}` takes B0 only if a cell survives among live neighbors alone"
            )
        lives = ~np.flip(lives)
    write, colors = FAMILIES[family]
    clauses = write(_TwoStateRule(np.moveaxis(lives, len(places) // 2, 0), base.neighborhood))
    shades = tuple(f"#{color}" for color in colors.split())
    states = States(tuple(range(len(shades))), colors=shades)
    return ImportedRule(Rule("rule", tuple(clauses)), states, 2, base.neighborhood)
