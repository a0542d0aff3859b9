"""What an explanation says beside its rules, as values. `api.discovery.sentences` words them."""

from dataclasses import dataclass, field
from typing import Any, Literal

Topic = Literal[
    "arrangements", "assumed-cases", "bunched", "crop", "cut-short", "edges", "exceptions",
    "excerpt", "held-out", "length", "looks-back",
    "far-cause", "gaps-with-noise", "inferred-chances", "intricate-cause",
    "little-evidence", "missed-rule", "mixture-or-noise", "no-neighbor", "no-rule-across-gaps",
    "no-step-seen", "noise-rate", "not-cleaned", "not-replayed", "not-shorter", "rival-exact",
    "rival-hidden-frames", "rival-one-case", "rival-shifted", "rivals", "shifted-blocks",
    "tables-unfinished", "unchecked", "undetermined", "unique", "unseen-cases", "unused-cells",
    "misread-by-state", "offset-rows", "wide-window",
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
