"""Many rules of one notation read at once, as an array of tables."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from cadsl.formats.rules.strings.birth_survival import ALIVE, list_with_centre
from cadsl.formats.rules.strings.isotropic import HENSEL
from cadsl.formats.rules.strings.lifelike import MOORE
from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError
from cadsl.model.expr import SELF, Count, Expr, Sum, Table, apply
from cadsl.model.family import RuleFamily
from cadsl.model.neighborhood import Neighborhood

_CODE = re.compile(rf"({'|'.join(FAMILIES)}) ([0-9]{{1,4000}})((?: [a-z_0-9]+)*)")
_COUNTS = re.compile(r"B([0-8]*)/S([0-8]*)((?:/[0-9]+)?[VH]?)")
_LIST = r"((?:[0-8](?:-?[a-gi-uw-z]+)?)*)"
_LETTERS = re.compile(rf"B{_LIST}/S{_LIST}")


def read_family(texts: Sequence[str], first: Automaton) -> RuleFamily | None:
    """The rules of texts that differ only in their codes or lists, given the first's automaton.

    It gives None for any other texts, sound or not, which are then to be read one by one.
    """
    states = first.states
    if not states.are_indices or states.outside is not None:
        return None
    found = _read_codes(texts, first) or _read_counts(texts, first) or _read_letters(texts)
    return found and RuleFamily(states, *found)


def find_code_table(automaton: Automaton) -> Table | None:
    """The look-up that is all of a rule which was read from a code."""
    outcome = automaton.rules[0].clauses[0].outcome
    return outcome if isinstance(outcome, Table) and len(outcome.inputs) == 1 else None


def _match_all(pattern: re.Pattern, texts: Sequence[str]) -> list[tuple[str, ...]]:
    """For each group of a pattern, what it is in every text; or nothing, unless all match."""
    rows = []
    for text in texts:
        if not (match := pattern.fullmatch(text)):
            return []
        rows.append(match.groups())
    return list(zip(*rows, strict=True))


def _read_codes(texts: Sequence[str], first: Automaton) -> tuple[Expr, np.ndarray] | None:
    parts = _match_all(_CODE, texts)
    if not parts or len({*parts[0]}) > 1 or len({*parts[2]}) > 1:
        return None
    if (table := find_code_table(first)) is None:
        return None
    k, (entries,), codes = len(first.states), table.diagram.arities, list(map(int, parts[1]))
    limits.FAMILY_ENTRIES.check(len(codes) * entries)
    if max(codes) >= k ** min(entries, max(codes).bit_length()):
        return None
    return table.inputs[0], _tabulate_codes(codes, k, entries)


def _tabulate_codes(codes: list[int], k: int, count: int) -> np.ndarray:
    """The digits of each code, the lowest first. They are split off a word at a time."""
    rest, digits = np.array(codes, object), np.zeros((len(codes), count), np.uint8)
    in_word = 62 // (k - 1).bit_length()
    for first in range(0, count, in_word):
        word, rest = (rest % k**in_word).astype(np.int64), rest // k**in_word
        for place in range(first, min(first + in_word, count)):
            word, digits[:, place] = np.divmod(word, k)
        if not rest.any():
            break
    return digits


def _read_counts(texts: Sequence[str], first: Automaton) -> tuple[Expr, np.ndarray] | None:
    """Life-like and Generations rules, with an entry for each count and state."""
    parts = _match_all(_COUNTS, texts)
    if not parts or len({*parts[2]}) > 1:
        return None
    k, around = len(first.states), dict(first.neighborhoods)[""]
    limits.FAMILY_ENTRIES.check(len(texts) * k * (around.size + 1))
    to_bits = cache(lambda listed: sum(1 << int(count) for count in set(listed)))
    lists = np.array([list(map(to_bits, column)) for column in parts[:2]], np.uint16)
    if (lists >> around.size + 1).any():
        return None
    births, survivals = lists[..., None] >> np.arange(around.size + 1, dtype=np.uint16) & 1
    tables = np.empty((*births.shape, k), np.uint8)
    tables[:] = (np.arange(k) + 1) % k
    tables[..., 0], tables[..., 1] = births, np.where(survivals, 1, 2 % k)
    return apply("+", apply("*", k, Count((ALIVE,), around)), SELF), tables.reshape(len(texts), -1)


def _read_letters(texts: Sequence[str]) -> tuple[Expr, np.ndarray] | None:
    """Isotropic rules of two states, with an entry for each neighborhood."""
    if not (parts := _match_all(_LETTERS, texts)):
        return None
    cells = list_with_centre(MOORE)
    limits.FAMILY_ENTRIES.check(len(texts) << len(cells))
    try:
        lists = zip(*(map(HENSEL.read, column) for column in parts), strict=True)
        tables = np.array([HENSEL.build_table(*both).ravel() for both in lists], np.uint8)
    except CadslError:
        return None
    return Sum(Neighborhood.of({place: 1 << i for i, place in enumerate(cells[::-1])})), tables
