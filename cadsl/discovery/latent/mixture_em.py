"""Sorting sites into groups that each follow one table, by EM on a mixture that grows.

A site is whatever keeps one rule: a cell, say, or a step. Sites lie on a lattice, and each leans
toward the tables of those around it, so a region shows even if none of its cells proves it alone.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.tables.contingency import count_conflicts

_MOST_RULES, _STEPS, _PATIENCE = 16, 25, 2
"""The tables of a mixture, its EM steps, and the tables added in vain before growth stops."""

_RULE_BITS = 12.0
"""The charge for one more table, besides its entries."""

_REACH = 3
"""How far around a site its neighbors' responsibilities set its prior."""

_PSEUDOCOUNT = 0.01
"""Small, since the tables of a mixture are mostly deterministic."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """`counts` is `[*site, case, outcome]`, and `shares[rule, *site]` says which table applies."""

    counts: np.ndarray
    shares: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        """The likeliest rule of each site."""
        return self.shares.argmax(axis=0)

    @cached_property
    def tables(self) -> np.ndarray:
        """`[rule, case, outcome]`, with each site counted for its likeliest rule."""
        return _pool_counts(self.counts, np.equal.outer(range(len(self.shares)), self.labels))

    @cached_property
    def conflicts(self) -> float:
        """The observations that go against the commonest outcome under their rule."""
        return count_conflicts(self.tables)

    @cached_property
    def bits(self) -> float:
        """The tables, the allocation and the outcomes.

        Either the allocation is spelled out, or each site is coded by all tables at once, which
        charges nothing for sites that any rule would suit.
        """
        used = [table for table in self.tables if table.any()]
        tables = sum(map(count_table_bits, used)) + _RULE_BITS * (len(self.shares) - 1)
        costs = compute_site_costs(self.counts, self.tables)
        own = np.take_along_axis(costs, self.labels[None], axis=0)
        weights = np.bincount(self.labels.ravel(), minlength=len(costs)) / self.labels.size
        mixed = np.tensordot(weights, np.exp2((own - costs).clip(max=60)), 1)
        return tables + min(count_map_bits(self.labels), -float(np.log2(mixed).sum()))


def cluster(counts: np.ndarray) -> Mixture:
    """The mixture of fewest bits that splitting and then dropping tables comes upon."""
    best = grown = Mixture(counts, np.ones((1, *counts.shape[:-2]), np.float32))
    while grown.conflicts and len(grown.shares) < min(_MOST_RULES, len(best.shares) + _PATIENCE):
        check_time()
        grown = min((_split(grown, reach) for reach in (0, _REACH)), key=lambda it: it.bits)
        best = min(best, grown, key=lambda it: it.bits)
    for rule in reversed(range(len(best.shares))):
        if len(best.shares) > 1:
            check_time()
            fewer = _fit_mixture(counts, np.delete(best.tables, rule, axis=0))
            best = min(fewer, best, key=lambda it: it.bits)
    return best


def _split(mixture: Mixture, reach: int) -> Mixture:
    """One more table, begun from the sites around the one where the others fit worst."""
    counts, tables = mixture.counts, mixture.tables
    misfit = np.take_along_axis(compute_site_costs(counts, tables), mixture.labels[None], axis=0)
    worst = np.unravel_index(_sum_boxes(misfit, reach).argmax(), mixture.labels.shape)
    near = counts[tuple(slice(max(0, at - reach), at + reach + 1) for at in worst)]
    seed = (
        near.sum(axis=tuple(range(len(worst))))
        + _compute_chances(tables[mixture.labels[worst]]) / 2
    )
    return _fit_mixture(counts, np.concatenate([tables, seed[None]]))


def _fit_mixture(counts: np.ndarray, tables: np.ndarray) -> Mixture:
    shares = np.ones((len(tables), *counts.shape[:-2]), np.float32)
    for _ in range(_STEPS):
        check_time()
        before, shares = (
            shares,
            compute_responsibilities(compute_site_costs(counts, tables), shares),
        )
        tables = _pool_counts(counts, shares)
        if np.abs(shares - before).max() < 0.01:
            break
    return Mixture(counts, shares)


def compute_responsibilities(costs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each site's shares, from its own bits under each rule and the shares of those around."""
    around = _sum_boxes(shares, _REACH)
    weights = np.exp2(costs.min(axis=0) - costs) * ((around / around.sum(axis=0)) ** 2 + 0.01)
    return weights / weights.sum(axis=0)


def compute_site_costs(counts: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """`[rule, *site]`: the bits of a site's outcomes under each rule."""
    return np.tensordot(count_outcome_bits(tables), counts, ((1, 2), (-2, -1)))


def count_outcome_bits(tables: np.ndarray) -> np.ndarray:
    """What one more observation would cost, for each entry of `[rule, case, outcome]`."""
    return -np.log2(_compute_chances(tables)).astype(np.float32)


def _compute_chances(tables: np.ndarray) -> np.ndarray:
    return (tables + _PSEUDOCOUNT) / (tables + _PSEUDOCOUNT).sum(axis=-1, keepdims=True)


def _pool_counts(counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.tensordot(shares.astype(np.float32), counts, shares.ndim - 1)


def _sum_boxes(values: np.ndarray, reach: int) -> np.ndarray:
    """Sums over the box within `reach` of each site of `[rule, *site]`."""
    from scipy.ndimage import uniform_filter

    size = [1, *(2 * reach + 1 if length > 1 else 1 for length in values.shape[1:])]
    return uniform_filter(values, size, mode="constant") * np.float32(np.prod(size))


def count_map_bits(labels: np.ndarray) -> float:
    """A map of rules, with each site coded alone or else by those before it along each axis."""
    rules = int(labels.max()) + 1
    contexts = np.zeros_like(labels)
    for axis in [axis for axis in range(labels.ndim) if labels.shape[axis] > 1][-2:]:
        contexts = contexts * rules + np.roll(labels, 1, axis)
    counts = np.bincount((contexts * rules + labels).ravel(), minlength=rules**3)
    by_context = counts.reshape(-1, rules)
    return min(
        count_table_bits(by_context),
        count_table_bits(by_context.sum(0)[None]),
        labels.size * log2(rules),
    )
