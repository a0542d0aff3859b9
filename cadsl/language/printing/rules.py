"""Rules and clauses as text."""

import re
from string import ascii_letters
from textwrap import indent

from cadsl.language.printing.phrases import Level, Phrases
from cadsl.language.printing.spelling import format_offset, format_picture
from cadsl.language.reading.rules.outcomes import SWAP
from cadsl.language.reading.schedules import UNNAMED_RULE
from cadsl.model.expr import OTHER, SELF, Cell, Expr, Joint, Match
from cadsl.model.rule import Block, Chance, Clause, Outcome, Partner, Rule, list_block_cells

_ALIGNED = 24
_READS_A_CELL = re.compile(r"\bcell\([^)]*\)|(?<!with )\bself\b")


def format_rule(rule: Rule, phrases: Phrases) -> str:
    """A rule by its notation, or as clauses with their arrows and their `when`s lined up."""
    heading = "rule" if rule.name == UNNAMED_RULE else f"rule {rule.name}"
    if rule.notation:
        return f"{heading} = {rule.notation}"
    rows = [_format_columns(clause, phrases) for clause in rule.clauses]
    before = _measure_width([sources for sources, _, _ in rows])
    after = _measure_width([outcome for _, outcome, guard in rows if guard])
    lines = [f"{s:<{before}} -> {outcome:<{after}}{guard}".rstrip() for s, outcome, guard in rows]
    return "\n".join([f"{heading} {{", *(indent(line, "  ") for line in lines), "}"])


def format_clause(clause: Clause, phrases: Phrases) -> str:
    """One clause."""
    sources, outcome, guard = _format_columns(clause, phrases)
    return f"{sources} -> {outcome}{guard}"


def _measure_width(column: list[str]) -> int:
    return max((len(text) for text in column if len(text) <= _ALIGNED), default=0)


def _format_columns(clause: Clause, phrases: Phrases) -> tuple[str, str, str]:
    """The sources, the outcome and the guard. A guard that is only a pattern goes first."""
    outcome, guard = _format_results(clause, phrases), clause.guard
    if clause.sources == ():
        return "_", outcome, " when 0"
    is_block = clause.is_block
    when = "" if guard is None else f" when {phrases[guard].text}"
    if clause.partner is not None:
        sources = _format_sources(clause.sources, phrases)
        return f"{sources} to {_format_partner(clause.partner, phrases)}", outcome, when
    if clause.sources is not None:
        return _format_sources(clause.sources, phrases), outcome, when
    if is_block and _READS_A_CELL.search(outcome):
        return _format_lettered(outcome, when, phrases)
    if isinstance(guard, Match) and phrases.is_block(guard) == is_block:
        return phrases.pattern(guard), outcome, ""
    return "_", outcome, when


def _format_lettered(outcome: str, when: str, phrases: Phrases) -> tuple[str, str, str]:
    """A block clause whose cells go by letters, as in `[a b; c d] -> [d c; b a]`."""
    places = list_block_cells(phrases.dims)
    free = [letter for letter in ascii_letters if letter not in phrases.namer.taken]
    if len(free) < len(places):
        return "_", outcome, when
    letters = dict(zip(places, free, strict=False))
    spelled = {phrases.leaf(Cell(place)): letter for place, letter in letters.items()}
    outcome, when = (
        _READS_A_CELL.sub(lambda cell: spelled.get(cell[0], cell[0]), text)
        for text in (outcome, when)
    )
    return format_picture(letters, phrases.block_box()), outcome, when


def _format_partner(partner: Partner, phrases: Phrases) -> str:
    states, cells = _format_sources(partner.states, phrases), partner.neighborhood
    if cells.shape == "cells" and cells.size == 1 == cells.weight_range[1]:
        return f"{states} at {format_offset(cells.cells[0][0], phrases.dims)}"
    return states + phrases.format_over(cells)


def _format_sources(values: tuple[int, ...] | None, phrases: Phrases) -> str:
    if values is None:
        return "_"
    if len(values) > 3 and values == tuple(range(values[0], values[0] + len(values))):
        return f"{phrases.state(values[0])}..{phrases.state(values[-1])}"
    return ", ".join(map(phrases.state, values))


def _format_results(clause: Clause, phrases: Phrases) -> str:
    """The outcome, unless it changes nothing, and the assignments."""
    results = [
        f"{'other.' if one.to_other else ''}{one.layer} = {phrases[one.value].listed}"
        for one in clause.assignments
    ]
    if not results or clause.outcome not in (SELF, Joint((SELF, OTHER))):
        outcome = _format_outcome(clause.outcome, phrases, clause.is_block)
        is_open = results and isinstance(clause.outcome, Expr) and " in " in outcome
        results.insert(0, f"({outcome})" if is_open and not clause.partner else outcome)
    return ", ".join(results)


def _format_option(new: Expr, phrases: Phrases, is_block: bool) -> str:
    if not isinstance(new, Joint):
        return f"1 if {phrases[new].text} else 0" if isinstance(new, Match) else phrases[new].listed
    return _format_outcome(Block(new.cells) if is_block else new, phrases, is_block)


def _format_outcome(outcome: Outcome, phrases: Phrases, is_block: bool) -> str:
    if outcome is SWAP and "swap" not in phrases.state_names.values():
        return "swap"
    match outcome:
        case Chance(options):
            pairs = (
                f"{_format_option(new, phrases, is_block)}: {phrases[p].listed}"
                for new, p in options
            )
            return f"{{{', '.join(pairs) or 'self: 1'}}}"
        case Block(cells):
            entries = (phrases[cell].within(Level.UNARY) for cell in cells)
            places = list_block_cells(phrases.dims)
            return format_picture(dict(zip(places, entries, strict=True)), phrases.block_box())
        case Match():
            return f"1 if {phrases[outcome].text} else 0"
    return phrases[outcome].text
