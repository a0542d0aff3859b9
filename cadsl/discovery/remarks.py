"""What an explanation says beside its rules, as values. `api.discovery.sentences` words them."""

from dataclasses import dataclass, field
from typing import Any, Literal

Topic = Literal[
    "arrangements", "assumed-cases", "bunched", "changes-left-out", "crop", "cut-short", "edges",
    "exceptions", "excerpt", "far-cell", "few-cases", "free-run", "gaps-with-noise", "held-out",
    "inferred-chances", "joint-changes", "length", "little-evidence", "looks-back", "lost-count",
    "misread-case", "misread-step", "missed-rule", "mixture-or-noise", "no-neighbor",
    "no-rule-across-gaps", "no-step-seen", "no-true-frames", "noise-rate", "not-cleaned",
    "not-replayed", "not-shorter", "one-gap", "replayed-turns", "rival-exact",
    "rival-hidden-frames", "rival-one-case", "rival-shifted", "rivals", "shifted-blocks",
    "tables-unfinished", "telling-cell", "telling-count", "telling-parity", "telling-past",
    "unanimous", "unchecked", "undetermined", "uneven-cases", "uneven-places", "uneven-steps",
    "unique", "unlike-misreading", "unreplayable", "unseen-cases", "unused-cells", "wide-window",
    "misread-by-state", "offset-hexagons", "few-exceptions", "left-state", "set-cells",
    "idle-layers", "dates",
    "one-schedule", "slight-saving",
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
