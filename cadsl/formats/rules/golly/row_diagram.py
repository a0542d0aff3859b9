"""From rows of state sets, of which the first match decides, to a decision diagram.

The diagram is built from the root down. A node is the set of rows that still match, held as bits,
and reading one more cell is an AND with the rows that accept its state. Where neighbors may come
in any order, a node has such a set for each choice of the row's entries that are used up, so a row
costs at most 70 sets rather than 8! copies.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import find_unique_rows
from cadsl.model.diagram import Diagram


class Row(NamedTuple):
    """The states that each cell may hold, as bits; and the outcome."""

    sets: tuple[int, ...]
    outcome: int


class _Move(NamedTuple):
    """Using a row's `entry` for the next cell leads from one choice of used entries to another."""

    before: int
    entry: int
    after: int


def build_diagram_of_rows(
    rows: Sequence[Row], cells: int, centre: int, k: int, any_order: bool
) -> Diagram:
    """The reduced diagram over `cells` cells, of which the first or the last is the `centre`.

    Where no row matches, the centre keeps its state.
    """
    anything = [(1 << k) - 1] * (cells - 1)
    keeping = (Row((*anything[:centre], 1 << s, *anything[centre:]), s) for s in range(k))
    rows, neighbors = [*rows, *keeping], [entry for entry in range(cells) if entry != centre]
    accepting = _find_accepting(rows, cells, k)
    nodes = np.bitwise_or.reduce(accepting[-1])[None, None]
    levels, entries, work = [], 0, 0
    for level in range(cells):
        moves = (
            _list_moves(neighbors.index(level), neighbors)
            if any_order and level != centre
            else [_Move(0, level, 0)]
        )
        read = sorted({move.entry for move in moves})
        _, kinds = find_unique_rows(np.concatenate(accepting[read], axis=1))
        _, examples = np.unique(kinds, return_index=True)
        entries += len(nodes) * k
        work += len(nodes) * len(examples) * len(moves) * accepting[0, 0].nbytes
        limits.DIAGRAM_ENTRIES.check(entries)
        limits.TABLE_WORK.check(work)
        followers = (_advance(nodes, moves, accepting[:, state]) for state in examples)
        if level == cells - 1:
            outcomes = np.array([row.outcome for row in rows])
            branches = [outcomes[_find_first_bits(sets[:, 0])] for sets in followers]
        else:
            seen: dict[bytes, int] = {}
            branches = [_number_nodes(sets, seen) for sets in followers]
            nodes = np.frombuffer(b"".join(seen), "<u8").reshape(len(seen), -1, nodes.shape[2])
        levels.append(np.column_stack(branches)[:, kinds])
    return Diagram(levels).reduce()


def _find_accepting(rows: Sequence[Row], cells: int, k: int) -> np.ndarray:
    """`[entry, state]` is the set of rows whose entry holds that state, as 64-bit words."""
    distinct = {bits: i for i, bits in enumerate({bits for row in rows for bits in row.sets})}
    holds = np.array([[bits >> state & 1 for bits in distinct] for state in range(k)], np.uint8)
    entries = np.array([[distinct[bits] for bits in row.sets] for row in rows])
    packed = np.zeros((cells, k, -(-len(rows) // 64) * 8), np.uint8)
    for entry in range(cells):
        bits = np.packbits(holds[:, entries[:, entry]], axis=1, bitorder="little")
        packed[entry, :, : bits.shape[1]] = bits
    return packed.view("<u8")


def _list_moves(level: int, neighbors: Sequence[int]) -> list[_Move]:
    """Every way to use one more of the neighbors' entries when `level` of them are used."""
    before = {used: i for i, used in enumerate(combinations(neighbors, level))}
    return [
        _Move(before[tuple(other for other in used if other != entry)], entry, after)
        for after, used in enumerate(combinations(neighbors, level + 1))
        for entry in used
    ]


def _advance(nodes: np.ndarray, moves: list[_Move], accepting: np.ndarray) -> np.ndarray:
    """Nodes `[node, choice of used entries, word]` after a cell that these rows accept."""
    following = np.zeros((len(nodes), moves[-1].after + 1, nodes.shape[2]), "<u8")
    for before, entry, after in moves:
        following[:, after] |= nodes[:, before] & accepting[entry]
    return following


def _number_nodes(nodes: np.ndarray, seen: dict[bytes, int]) -> np.ndarray:
    keys = nodes.reshape(len(nodes), -1).view(f"V{nodes[0].nbytes}").ravel().tolist()
    return np.array([seen.setdefault(key, len(seen)) for key in keys])


def _find_first_bits(sets: np.ndarray) -> np.ndarray:
    """The lowest member of each set, none of which is empty."""
    word = (sets != 0).argmax(axis=1)
    bits = sets[np.arange(len(sets)), word]
    return 64 * word + np.bitwise_count(~bits & (bits - 1))
