"""What there is to see of an automaton: its states, neighborhoods and rules."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from cadsl.model.automaton import Automaton
from cadsl.model.expr import At, Cell, Count, Match, Read, Reduce, Sum, walk
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, list_images
from cadsl.render.page import Heading
from cadsl.render.pictures import Legend
from cadsl.render.rules.decisions import build_decision_tree
from cadsl.render.rules.layered import build_clause_tree, draw_layers
from cadsl.render.rules.neighborhoods import NeighborhoodPicture
from cadsl.render.rules.rule_picture import RulePicture
from cadsl.render.rules.tree import TreePicture
from cadsl.render.rules.wording import Wording

_MOST_RULES, _MOST_NEIGHBORHOODS = 8, 6


def draw_overview(wording: Wording) -> Iterator[RenderableType]:
    """The parts of a page about an automaton."""
    automaton = wording.automaton
    if len(automaton.states) > 1 or not automaton.layers:
        yield Heading("States")
        yield Legend(automaton.states)
    if automaton.layers:
        yield Heading("Layers")
        yield draw_layers(automaton.layers, wording)
    for name, cells in list(_name_neighborhoods(automaton).items())[:_MOST_NEIGHBORHOODS]:
        yield Heading(f"{name}: {cells.size:,} {'cell' if cells.size == 1 else 'cells'}")
        yield NeighborhoodPicture(cells, wording.dims)
    for rule in automaton.rules[:_MOST_RULES]:
        whose = f" of {rule.name}" if len(automaton.rules) > 1 else ""
        if rule.layered_feature:
            yield Heading("Clauses, in the order of trying")
            yield TreePicture(build_clause_tree(rule, wording), automaton.states)
            continue
        yield Heading("Decision tree")
        yield TreePicture(build_decision_tree(rule, wording), automaton.states)
        yield Heading(f"Neighborhood → outcome{whose}")
        yield RulePicture(rule, wording)
    if len(automaton.rules) > _MOST_RULES:
        yield Text(f"… and {len(automaton.rules) - _MOST_RULES} more rules", "dim")


def _name_neighborhoods(automaton: Automaton) -> dict[str, Neighborhood]:
    """Under a title, each neighborhood that the rules count or sum, and the cells read singly."""
    counted: dict[Neighborhood, None] = {}
    singles: set[Offset] = set()
    for node in walk(expr for rule in automaton.rules for expr in rule.expressions()):
        match node:
            case Count(_, cells) | Sum(cells) | Reduce(neighborhood=cells):
                counted[cells] = None
            case Cell(place) | Read(offset=place) | At(offset=place):
                singles.add(place)
            case Match(pattern, symmetry):
                places = (place for place, _ in pattern)
                singles.update(*list_images(places, symmetry, automaton.grid.dims))
    moves = (clause.partner for rule in automaton.rules for clause in rule.clauses)
    counted |= dict.fromkeys(partner.neighborhood for partner in moves if partner)
    if singles - {CENTRE} or not counted:
        counted[Neighborhood.of(singles or [CENTRE])] = None
    names = {cells: name for name, cells in automaton.neighborhoods}
    return {
        f"Neighborhood {names.get(cells) or (i + 1 if len(counted) > 1 else '')}".strip(): cells
        for i, cells in enumerate(counted)
    }
