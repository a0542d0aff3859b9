"""The shortest list of clauses that gives each row of a table its outcome."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from cadsl.discovery.budget import check_time
from cadsl.discovery.synthesis.features import Feature, Rows, cover_with_ranges
from cadsl.discovery.synthesis.guards import Guard, Guards
from cadsl.discovery.synthesis.outcomes import Result
from cadsl.model.expr import SELF
from cadsl.model.rule import Clause

_CLAUSE_TOKENS = 4
"""The arrow, and a charge for the line: fewer clauses are worth a few tokens."""

_ANY_STATE_TOKENS = 4
"""A charge on guarded clauses from any state: births and deaths read better apart."""

_DEPTH, _BEAM, _STATES_TRIED = 6, 3, 8
"""The lines chosen by search, the drafts kept, and the states that a line may leave or give."""

_LISTING_TOKENS = 400
"""Past this length, a search for more first lines takes seconds to save a few tokens in 100."""

_FEW_RESULTS = 16
"""With more, a line for each state and result takes minutes to write, and formulas come first."""


class _PartialClause(NamedTuple):
    """A clause in the making, and the rows that it decides."""

    sources: tuple[int, ...] | None
    result: Result
    guard: Guard
    rows: Rows
    tokens: float


class _PartialRule(NamedTuple):
    """The first lines of a rule, and the rows that fall through them."""

    lines: tuple[_PartialClause, ...]
    left: Rows
    tokens: float

    def extend(self, line: _PartialClause) -> "_PartialRule":
        return _PartialRule((*self.lines, line), self.left & ~line.rows, self.tokens + line.tokens)


class ClauseWriter:
    """A beam search over first lines, each draft judged by a plain way to finish it.

    `plain` results share out the rows among them; `clever` ones may overlap. Rows that are
    `kept` need no clause, since a cell that no clause matches keeps its state.
    """

    def __init__(
        self, guards: Guards, plain: Sequence[Result], clever: Sequence[Result], kept: Rows
    ) -> None:
        self.guards, self.plain, self.clever, self.kept = guards, plain, clever, kept
        own: Feature | None = next((f for f in guards.features if f.expr is SELF), None)
        self.by_state = own.levels if own else {}

    def write(self) -> tuple[tuple[Clause, ...], float]:
        """The clauses and their length, which is infinite if every guard tried was too long."""
        if len(self.plain) > _FEW_RESULTS and (short := self._write_formula()):
            return _write_clauses(short)
        beam = [_PartialRule((), self.guards.every, 0)]
        best = self._finish(beam[0])
        for depth in range(1 if self._is_listing(best) else _DEPTH):
            drafts: dict[Rows, _PartialRule] = {}
            for draft in (d.extend(line) for d in beam for line in self._list_next_lines(d.left)):
                if draft.tokens < min(best.tokens, drafts.get(draft.left, best).tokens):
                    drafts[draft.left] = draft
            judged = sorted(((self._finish(d), d) for d in drafts.values()), key=_estimate_promise)
            if judged and judged[0][0].tokens < best.tokens:
                best = judged[0][0]
            elif depth:
                break
            beam = [draft for _, draft in judged[:_BEAM]]
        return _write_clauses(best)

    def _is_listing(self, plain: _PartialRule) -> bool:
        """Whether a rule is a long list of cases, with no formula for even half of its changes."""
        changing = self.guards.every & ~self.kept
        most = max(((it.right & changing).bit_count() for it in self.clever), default=0)
        return _LISTING_TOKENS < plain.tokens < inf and 2 * most < changing.bit_count()

    def _write_formula(self) -> _PartialRule | None:
        """The formula that is right most often, after a few lines for the rows where it is not."""
        if not self.clever:
            return None
        formula = max(self.clever, key=lambda result: result.right.bit_count())
        draft = _PartialRule((), self.guards.every, 0)
        exceptions = [result for result in self.plain if result.right & ~formula.right]
        if len(exceptions) > _DEPTH:
            return None
        for result in exceptions:
            wanted = result.right & ~formula.right
            lines = [n for n in self._list_unguarded(result, draft.left) if not wanted & ~n.rows]
            draft = draft.extend(
                lines[0] if lines else self._write_line(None, result, wanted, draft.left)
            )
        last = next(self._list_unguarded(formula, draft.left), None)
        return draft.extend(last) if last and draft.tokens < inf else None

    def _finish(self, draft: _PartialRule) -> _PartialRule:
        """The draft with a line for each plain result: from each state in turn, or from any."""
        check_time()
        if not self.by_state or len(self.plain) > _FEW_RESULTS:
            return self._add_lines(draft, None, inf)
        ending = draft
        for state in self.by_state:
            ending = self._add_lines(ending, state, inf)
        return min(ending, self._add_lines(draft, None, ending.tokens), key=lambda it: it.tokens)

    def _add_lines(self, draft: _PartialRule, state: int | None, most: float) -> _PartialRule:
        """The draft with the lines from one state or any, given up once it has `most` tokens."""
        rows = self.guards.every if state is None else self.by_state[state]
        for result in self._sort_results(draft.left & rows):
            if draft.tokens < most and (wanted := result.right & draft.left & rows & ~self.kept):
                draft = draft.extend(self._write_line(state, result, wanted, draft.left))
        return draft

    def _sort_results(self, rows: Rows) -> list[Result]:
        """The commonest result comes last, where it may need no guard."""
        if not rows & ~self.kept:
            return []
        needed = [result for result in self.plain if result.right & rows]
        return sorted(needed, key=lambda result: (result.right & rows).bit_count())

    def _list_next_lines(self, left: Rows) -> Iterator[_PartialClause]:
        changing = left & ~self.kept
        if not changing:
            return
        plain = sorted(self.plain, key=lambda result: -(result.right & changing).bit_count())
        states = [s for s, rows in self.by_state.items() if rows & changing][:_STATES_TRIED]
        for result in [*plain[:_STATES_TRIED], *self.clever]:
            yield from self._list_unguarded(result, left)
            if result.bare:
                continue
            for state in [None, *states]:
                right = result.right & left & (left if state is None else self.by_state[state])
                for wanted in dict.fromkeys([right & changing, right]):
                    if wanted:
                        yield self._write_line(state, result, wanted, left)

    def _list_unguarded(self, result: Result, left: Rows) -> Iterator[_PartialClause]:
        """The line from all the states for which a result is always right."""
        always = Guard((), self.guards.every, 0)
        wrong = left & ~result.right
        barred = [s for s, rows in self.by_state.items() if rows & wrong]
        sources = [s for s, rows in self.by_state.items() if rows & left & ~self.kept]
        if not wrong:
            yield _PartialClause(None, result, always, left, _CLAUSE_TOKENS + 1 + result.tokens)
        elif sources := [state for state in sources if state not in barred]:
            ranges = cover_with_ranges(sources, barred)
            listed = tuple(state for low, high in ranges for state in range(low, high + 1))
            rows = sum(self.by_state.get(state, 0) for state in listed)
            tokens = sum(2 if low == high else 4 for low, high in ranges) - 1
            yield _PartialClause(
                listed, result, always, rows, _CLAUSE_TOKENS + tokens + result.tokens
            )

    def _write_line(
        self, state: int | None, result: Result, wanted: Rows, left: Rows
    ) -> _PartialClause:
        rows = left if state is None else left & self.by_state[state]
        guard = self.guards.separate(wanted, rows & ~result.right)
        tokens = _CLAUSE_TOKENS + 1 + result.tokens + guard.tokens
        if state is None and self.by_state and guard.terms:
            tokens += _ANY_STATE_TOKENS * sum(map(len, guard.terms))
        return _PartialClause(
            None if state is None else (state,), result, guard, rows & guard.rows, tokens
        )


def _write_clauses(rule: _PartialRule) -> tuple[tuple[Clause, ...], float]:
    return tuple(
        Clause(n.sources, n.result.outcome, n.guard.expr()) for n in rule.lines
    ), rule.tokens


def _estimate_promise(judged: tuple[_PartialRule, _PartialRule]) -> tuple[float, int]:
    finished, draft = judged
    return finished.tokens, draft.left.bit_count()
