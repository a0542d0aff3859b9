"""A spec together with what options add to it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from cadsl.api.inputs.options import Overrides
from cadsl.model.arrays import FrozenArray
from cadsl.model.cells.raster import Raster
from cadsl.model.spec import Spec


@dataclass(frozen=True)
class Setup:
    """Everything that a run starts from, and where it came from.

    - `samples`: the size of the batch, or None for frames with no sample axis.
    - `previous`: the frame before the start, as state indices `[s, z, y, x]`.
    - `picked`: the start's number among the frames that it was picked from, and their count.
    - `reread`, `params`, `layers`, `history`: how to parse the spec again, the values already given
      for its `param`s and layers, and the options to apply again afterwards.
    - `path`: the file of the spec or pattern. `text`: the spec as written, where there is one.
    - `bare_rule`: the rule's text if there is no spec, so that a size may set its dimensions.
    - `folders`: where `.rule` files are sought. `inputs`: the files that were read.
    - `notes`: what the user should be told of how those files were read. `layer_notes` are those of
      them that hold only for this start.
    """

    spec: Spec
    samples: int | None = None
    previous: FrozenArray | None = None
    picked: tuple[int, int] | None = field(default=None, compare=False)
    reread: Callable[..., Spec] | None = field(default=None, compare=False)
    params: tuple[tuple[str, int | float], ...] = field(default=(), compare=False)
    layers: Mapping[str, np.ndarray | Raster] = field(default_factory=dict, compare=False)
    history: tuple[Overrides, ...] = field(default=(), compare=False)
    path: Path | None = field(default=None, compare=False)
    text: str | None = field(default=None, compare=False)
    bare_rule: str | None = field(default=None, compare=False)
    folders: tuple[Path, ...] = field(default=(Path(),), compare=False)
    inputs: tuple[Path, ...] = field(default=(), compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)
    layer_notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        """What a report calls this: its file, its bare rule, or else the names of its rules."""
        rules = ", ".join(rule.name for rule in self.spec.automaton.rules)
        return str(self.path or self.bare_rule or rules)

    @property
    def stem(self) -> str:
        """A name for files made from this: the spec's or pattern's, or a bare rule's text."""
        if self.path is not None:
            return self.path.stem
        text = (self.bare_rule or "automaton").strip("\"' ")
        return Path(text).stem if text.endswith(".rule") else re.sub(r"[^\w-]+", "_", text)[:60]

    @property
    def given(self) -> Overrides:
        """The latest value of each option that has been applied."""
        latest: Overrides = {}
        for options in self.history:
            latest |= options
        return latest

    @property
    def sample_count(self) -> int:
        """How many samples a run has: as many as were asked for, or as the start holds."""
        return self.samples or self.spec.samples

    def remember(self, files: Iterable[Path] = (), notes: Iterable[str] = ()) -> "Setup":
        """This setup with more files among its inputs, and more notes."""
        return replace(self, inputs=(*self.inputs, *files), notes=(*self.notes, *notes))

    def remark_on_interval(self) -> tuple[str, ...]:
        """A note if a step lasts the `param dt` of the spec, and no option has set that."""
        interval = dict(self.spec.params).get("dt")
        if interval is None or "dt" in dict(self.params):
            return ()
        return (f"A step lasts dt = {interval:g}. For another interval, add --set dt=….",)


@runtime_checkable
class HasSetup(Protocol):
    """A `CellularAutomaton`, as the commands beneath it know it."""

    @property
    def setup(self) -> Setup:
        """What its runs start from."""
