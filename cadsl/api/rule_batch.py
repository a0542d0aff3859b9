"""Rules given as arrays: one table, or a batch of them that runs as one."""

from dataclasses import dataclass
from math import log, prod
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from cadsl.analysis.runs import BATCH_CELLS
from cadsl.api.inputs.loading import open_setup
from cadsl.api.inputs.options import (
    ArraySource,
    RunOptions,
    check_choice,
    check_every,
    check_keywords,
)
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.run import load_backend
from cadsl.engine.families import begin_family, suits_families
from cadsl.engine.start import size_grid
from cadsl.formats.rules.families import find_code_table
from cadsl.formats.rules.wolfram_codes import FAMILIES, compute_code
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.family import RuleFamily


@dataclass(frozen=True, eq=False, repr=False)
class RuleBatch:
    """Rules of one `kind`, such as `wolfram radius 3`, each given by a row of `tables`."""

    kind: str
    family: RuleFamily
    setup: Setup

    @classmethod
    def of(cls, tables: ArrayLike, kind: str | None = None) -> "RuleBatch":
        """The batch of tables `[rule, entry]`, which are checked and copied."""
        array = _check_array(tables)
        name, *options = (kind or "wolfram").lower().split() or [""]
        check_choice("family of tables", name, FAMILIES)
        setup = open_setup(None, rule=" ".join([name, "0", *options]))
        states, entries = setup.spec.automaton.states, array.shape[1]
        if name == "wolfram" and "radius" not in options and setup.spec.automaton.grid.dims == 1:
            radius = round(log(entries, len(states)) - 1) // 2
            if radius > 1 and len(states) ** (2 * radius + 1) == entries:
                return cls.of(array, " ".join([name, *options, f"radius {radius}"]))
        kind, table = " ".join([name, *options]), find_code_table(setup.spec.automaton)
        assert table is not None
        if entries != table.diagram.arities[0]:
            raise CadslError(
                f"a table of `{kind}` has {table.diagram.arities[0]:,} entries, not {entries:,}; "
                'say what it is, as in family="totalistic states 3"'
            )
        is_stranger = ~np.isin(array, states.values)
        if is_stranger.any():
            rule, entry = np.argwhere(is_stranger)[0]
            raise CadslError(
                f"entry {entry} of table {rule} is {array[rule, entry]}, but the states are "
                f'{states.describe()}; for more, say family="{name} states K"'
            )
        checked = array.astype(np.uint8, order="C")
        checked.flags.writeable = False
        return cls(kind, RuleFamily(states, table.inputs[0], checked), setup)

    @property
    def tables(self) -> np.ndarray:
        """The tables, `[rule, entry]`."""
        return self.family.tables

    def __len__(self) -> int:
        return len(self.family)

    def format_rule(self, number: int) -> str:
        """One of the rules as `--rule` takes it."""
        name, _, options = self.kind.partition(" ")
        states = len(self.family.states)
        limits.LITERAL_DIGITS.check(self.tables.shape[1] * log(states, 10))
        return f"{name} {compute_code(self.tables[number].tolist(), states)} {options}".strip()

    @check_keywords
    def run(
        self,
        start: ArraySource | None = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        backend: str = "auto",
        **options: Unpack[RunOptions],
    ) -> np.ndarray:
        """What `CellularAutomaton.run` gives for each rule, along a first axis."""
        options |= {} if start is None else {"init": start}
        setup = apply_overrides(self.setup, steps=steps, **options)
        spec, samples = setup.spec, range(setup.sample_count)
        if options.get("rule") is not None or not suits_families(spec.automaton):
            raise CadslError("a batch of tables needs a finite grid, and takes no other rule")
        if spec.automaton.grid.dims != self.setup.spec.automaton.grid.dims:
            raise CadslError(f"`{self.kind}` has fewer axes than this size; name its neighborhood")
        grid, steps = size_grid(spec), spec.length
        times = () if final else (steps // check_every(every) + 1,)
        shape = (len(samples), *times, *grid.shape)
        limits.HISTORY_BYTES.check(len(self) * prod(shape))
        cells, together = np.empty((len(self), *shape), np.uint8), BATCH_CELLS // prod(shape) or 1
        for first in range(0, len(self), together):
            some = self.family.select(first, together)
            simulation = begin_family(spec, some, samples, load_backend(backend))
            if final:
                simulation.advance(steps)
            found = simulation.cells if final else simulation.record(steps, every)
            cells[first : first + together] = found.reshape(-1, *shape)
        return cells if setup.samples is not None or spec.samples > 1 else cells[:, 0]

    def __repr__(self) -> str:
        return f"<RuleBatch of {len(self):,} tables: {self.kind}>"


def _check_array(tables: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(tables)
    except ValueError:
        raise CadslError("the tables differ in length") from None
    if array.dtype.kind not in "biuf" or array.ndim != 2 or not array.size:
        raise CadslError("a table is a row of states, and a batch is an array `[rule, entry]`")
    limits.FAMILY_ENTRIES.check(array.size)
    return array
