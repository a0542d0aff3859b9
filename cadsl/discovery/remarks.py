"""What an explanation says beside its rules, as values. `api.discovery.sentences` words them."""

from dataclasses import dataclass, field
from typing import Any, Literal

Topic = Literal[
    "arrangements", "assumed-cases", "bunched", "changes-left-out", "clock", "crop", "cut-short",
    "dates", "edges", "exceptions", "excerpt", "family", "far-cell", "few-cases", "few-densities",
    "few-exceptions", "free-run", "gaps-with-noise", "held-out", "idle-layers", "inferred-chances",
    "joint-changes", "joint-exceptions", "joint-intervals", "joint-states", "lawful-break",
    "left-state", "length", "little-chance", "little-evidence", "looks-back", "loose-threshold",
    "lost-count", "misread-again", "misread-by-state", "misread-case", "misread-step",
    "missed-rule", "mixture-or-noise", "no-neighbor", "no-rule-across-gaps", "no-step-seen",
    "no-true-frames", "noise-rate", "not-cleaned", "not-replayed", "not-shorter",
    "odd-checkerboard", "offset-hexagons", "one-gap", "one-schedule", "one-step", "replayed-turns",
    "rival-exact", "rival-hidden-frames", "rival-one-case", "rival-shifted", "rivals", "set-cells",
    "shifted-blocks", "single-step", "slight-saving", "tables-unfinished", "telling-cell",
    "telling-count", "telling-hop", "telling-parity", "telling-past", "telling-wait",
    "timers-fresh", "timers-inferred", "timers-left-out", "unanimous", "unchecked", "undated",
    "undetermined", "uneven-cases", "uneven-places", "uneven-steps", "unique", "unlike-trials",
    "unreplayable", "unseen-cases", "unseen-regimes", "unused-cells", "wide-window",
]  # fmt: skip


@dataclass(frozen=True)
class Remark:
    """A doubt or a note: what it is about, and the facts that its sentence needs."""

    topic: Topic
    facts: dict[str, Any] = field(default_factory=dict)


def remark(topic: Topic, **facts: Any) -> Remark:
    """A remark with these facts."""
    return Remark(topic, facts)


@dataclass(frozen=True)
class Check:
    """The result of one test of an explanation against the data. It failed if it left a doubt."""

    name: str
    doubt: Remark | None = None

    @property
    def passed(self) -> bool:
        """Whether the data bears the explanation out."""
        return self.doubt is None
