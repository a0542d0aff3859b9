"""The interface of a reviser, and the list of them."""

from collections.abc import Iterator
from typing import Protocol

from cadsl.discovery.budget import Budget
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.revisers import chance, evolution
from cadsl.discovery.revisers.formulas import reviser as formulas
from cadsl.discovery.revisers.gaps import reviser as gaps
from cadsl.discovery.revisers.mixtures import exact as exact_mixtures
from cadsl.discovery.revisers.mixtures import noisy as noisy_mixtures
from cadsl.discovery.revisers.noise import reviser as noise
from cadsl.discovery.revisers.particles import reviser as particles
from cadsl.discovery.revisers.thresholds import reviser as thresholds


class Reviser(Protocol):
    """A module with two functions. `best` is the best explanation so far, with its checks."""

    def applies(self, start: Start, best: Explanation | None) -> bool:
        """Whether a revision of this kind could do better."""

    def revise(
        self, start: Start, best: Explanation | None, budget: Budget
    ) -> Iterator[Explanation | Start]:
        """Candidates, and any new starts, which every reviser is then offered in its turn.

        To yield `start` itself is to ask for it again, with more `effort`, after the others.
        """


EXACT_REVISERS: tuple[Reviser, ...] = (gaps, exact_mixtures)
"""These come first, and try the simplest scheme first, since any fit of theirs ends the search."""

INEXACT_REVISERS: tuple[Reviser, ...] = (chance, noise, noisy_mixtures, evolution)
"""These follow, cheapest first, and try the likeliest scheme first."""

LAYERED_REVISERS: tuple[Reviser, ...] = (thresholds, formulas, particles)
"""These yield layered explanations of the likeliest reading. They are asked before any inexact
search, with no best explanation, and again if the best of the trees is no law.
"""
