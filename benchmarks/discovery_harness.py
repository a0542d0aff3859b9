"""What the discovery benchmarks share: making data, scoring a result, and printing tables."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cadsl
from cadsl.api.automaton import CellularAutomaton
from cadsl.api.discover import Discovery
from cadsl.language.printer import print_spec

_TOKEN = re.compile(r"\w+|->|\.\.|[<>=!]=|//|\S")
_NO_PART_OF_THE_RULE = ("states", "grid", "init", "steps", "seed", "colors", "glyphs")


def random_frames(
    automaton: CellularAutomaton, shape: Sequence[int], samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Frames `[s, *shape]` of independent cells, each frame with its own share of each state."""
    values = np.array(automaton.spec.automaton.states.values, np.int16)
    frames = []
    for sample in range(samples):
        favored = np.arange(len(values)) == (sample + 1) % len(values)
        bias = 0.9 * (sample // len(values) + 0.5) / -(-samples // len(values))
        frames.append(rng.choice(values, shape, p=(1 - bias) / len(values) + bias * favored))
    return np.array(frames)


def agrees(found: Discovery, truth: CellularAutomaton, shape: Sequence[int], seed: int) -> bool:
    """Whether the written spec steps new random frames just as the true automaton does."""
    if not found.has_rule:
        return False
    written = cadsl.parse(found.source)
    ours, theirs = written.spec.automaton, truth.spec.automaton
    if ours.states.values != theirs.states.values or ours.grid.dims != theirs.grid.dims:
        return False
    starts = random_frames(truth, shape, 8, np.random.default_rng([seed, 1]))
    return np.array_equal(written.run(starts, 2), truth.run(starts, 2))


def clause_count(automaton: CellularAutomaton) -> int:
    """The clauses of all rules."""
    return sum(len(rule.clauses) for rule in automaton.spec.automaton.rules)


def token_count(automaton: CellularAutomaton) -> int:
    """The tokens of the neighborhoods, `let`s and clauses, with every notation spelled out."""
    lines = print_spec(automaton.spec, expand=True).splitlines()
    kept = [line for line in lines if not line.startswith(_NO_PART_OF_THE_RULE)]
    return len(_TOKEN.findall("\n".join(kept)))


@dataclass(frozen=True)
class Trial:
    """One discovery, how long it took, and whether it found the truth."""

    found: Discovery
    truth: CellularAutomaton
    seconds: float
    right: bool

    @classmethod
    def of(
        cls, data: Any, truth: CellularAutomaton, shape: Sequence[int], seed: int, **options: Any
    ) -> "Trial":
        """Discover, write the spec, and score it on new frames of a shape."""
        began = time.perf_counter()
        found = cadsl.discover(data, **options)
        if found.has_rule:
            _ = found.source
        return cls(found, truth, time.perf_counter() - began, agrees(found, truth, shape, seed))

    @property
    def silently_wrong(self) -> bool:
        """Whether a wrong rule came with no stated doubt."""
        return self.found.has_rule and not self.right and not self.found.doubts

    @property
    def is_short(self) -> bool:
        """Whether it has at most one clause more, and 1.5 times the tokens, than the truth."""
        ours = self.found.automaton
        return clause_count(ours) <= clause_count(self.truth) + 1 and (
            token_count(ours) <= 1.5 * token_count(self.truth)
        )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
