"""Explanations with something hidden: true frames, an allocation of rules, or frames between."""

from collections.abc import Iterator, Sequence

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation


def find_exact_mixtures(
    observations: Observations, hints: list[Conditions], search: Search
) -> Iterator[Explanation]:
    """Several deterministic rules, each with its own cells or steps."""
    from cadsl.discovery.revisers.mixtures import exact

    return exact.find_exact_mixtures(observations, hints, search)


def list_refinements(
    observations: Observations, hint: Conditions, search: Search
) -> Iterator[Explanation]:
    """What may be shorter than `search.best`, which takes the frames at face value.

    `hint` has the conditions that did best so.
    """
    from cadsl.discovery.revisers.noise import reviser

    yield from reviser.explain(observations, hint, search)


def explain_gaps(readings: Sequence[Observations], search: Search) -> Explanation:
    """The one-step rule behind frames that lie `search.gap` steps apart."""
    from cadsl.discovery.revisers.gaps import reviser

    return reviser.explain(readings, search)
