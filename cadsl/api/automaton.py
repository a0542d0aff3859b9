"""The object that users hold: a spec, with everything that can be done to it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api import run as running
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.engine.simulation import Simulation
from cadsl.model.grid import format_size
from cadsl.model.program import Program, lower
from cadsl.model.spec import Spec

Params = Mapping[str, int | float]


@dataclass(frozen=True, repr=False)
class CellularAutomaton:
    """An automaton with its start, seed and tasks. It never changes; `replace` makes variants.

    `text` is the source as written, where there is one.
    """

    setup: Setup
    text: str | None = field(default=None, compare=False)

    @classmethod
    def of(cls, spec: Spec, text: str | None = None) -> "CellularAutomaton":
        """The automaton of a verified spec."""
        return cls(Setup(spec), text)

    @property
    def spec(self) -> Spec:
        """The intermediate form."""
        return self.setup.spec

    @property
    def path(self) -> Path | None:
        """The file that the spec or pattern came from."""
        return self.setup.path

    @property
    def samples(self) -> int | None:
        """The size of the batch, or None if frames have no sample axis."""
        return self.setup.samples

    @property
    def program(self) -> Program:
        """One step, lowered for the back ends."""
        return lower(self.spec.automaton)

    @property
    def source(self) -> str:
        """The spec as DSL, printed from the intermediate form."""
        from cadsl.language.printer import print_spec

        return print_spec(self.spec)

    def replace(self, **options: Any) -> "CellularAutomaton":
        """This automaton with parts of its spec overridden. Options that are None are ignored.

        - `set`: new values for `param`s, by name. `rule`: what may follow `rule x =`.
          `rules_dir`: another folder to seek its `.rule` file in.
        - `size`: `"64x32"` or `(64, 32)`, width first. `boundary`: `"periodic"`, `"fixed"`,
          `"fixed STATE"`, `"reflect"` or `"infinite"`, or one for each axis with commas between.
        - `init`: an array, a file, `"single"`, `"random"` or `"random DENSITY"`. `frame` picks one
          frame of it, and `labels` maps its values to states. `cell_size` and `crop` say how to
          read a picture. `previous`: the frame before.
        - `allocation`: rule indices, as an array or a file. `samples`, `seed`, `steps`: numbers.
        """
        setup = apply_overrides(
            self.setup, **{name: _copy_option(value) for name, value in options.items()}
        )
        return CellularAutomaton(setup, self.text)

    def run(
        self,
        start: Any = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        backend: str = "auto",
        resume: str | Path | None = None,
        save_state: str | Path | None = None,
        output: str | Path | None = None,
        scale: int | None = None,
        **options: Any,
    ) -> np.ndarray:
        """The start and the frame after each of `steps` steps, as `[t, *grid]` or `[s, t, *grid]`.

        `final` gives the last frame alone, with no time axis, and `every` thins the frames. A
        start with one axis more than the grid is a batch. `output` writes the frames to a file as
        well; `write` does only that. Other options are those of `replace`.
        """
        run = self._begin(start, steps, backend, resume, options)
        if output is not None:
            from cadsl.api.outputs.frames import write_run

            run.check_outputs(save_state, output)
            twin = self._begin(start, steps, backend, resume, options)
            write_run(twin, Path(output), final, every, scale, None)
        return run.array(final, every, save_state)

    def frames(
        self,
        start: Any = None,
        steps: int | None = None,
        *,
        every: int = 1,
        backend: str = "auto",
        resume: str | Path | None = None,
        **options: Any,
    ) -> Iterator[np.ndarray]:
        """The frames of `run`, one at a time, without holding them all."""
        run = self._begin(_copy_option(start), steps, backend, resume, options)
        return run.frames(running.check_every(every))

    def write(
        self,
        output: str | Path,
        start: Any = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        scale: int | None = None,
        backend: str = "auto",
        resume: str | Path | None = None,
        save_state: str | Path | None = None,
        **options: Any,
    ) -> None:
        """Stream the frames of `run` to a file, in the format that its extension names."""
        from cadsl.api.outputs.frames import write_run

        run = self._begin(start, steps, backend, resume, options)
        write_run(run, Path(output), final, every, scale, save_state)

    def simulation(self, backend: str = "auto", **options: Any) -> Simulation:
        """A run to step by hand, which works in state indices `[s, z, y, x]`."""
        return self.replace(**options)._begin(None, None, backend, None, {}).simulation

    def _begin(
        self, start: Any, steps: int | None, backend: str, resume: Any, options: dict[str, Any]
    ) -> running.StartedRun:
        setup = self.setup if options.get("rule") else self.solved.setup
        given = options if start is None else options | {"init": start}
        return running.begin_run(setup, backend, resume, steps=steps, **given)

    @cached_property
    def solved(self) -> "CellularAutomaton":
        """This automaton or, if it has a task and no rule, the one that the task discovers."""
        if self.spec.automaton.rules:
            return self
        from cadsl.api.discover import discover

        return self.with_rules_of(discover(self).automaton)

    def with_rules_of(self, found: "CellularAutomaton") -> "CellularAutomaton":
        """What was `found` for this spec's task, with the spec's own start, size and requests."""
        spec, own = self.spec, self.spec.automaton.grid
        automaton = found.spec.automaton
        if all(own.size) and own.dims == automaton.grid.dims:
            automaton = replace(automaton, grid=replace(automaton.grid, size=own.size))
        steps = found.spec.steps if spec.steps is None else spec.steps
        spec = replace(spec, automaton=automaton, start=spec.start or found.spec.start, steps=steps)
        setup = replace(self.setup, spec=spec, reread=None, history=())
        for options in self.setup.history:
            setup = apply_overrides(setup, **options)
        return CellularAutomaton(setup, self.text)

    def to_keras(self, *args: Any, **options: Any) -> Any:
        """One step as an exact Keras model. See `cadsl.api.networks.to_keras`."""
        from cadsl.api.networks import to_keras

        return to_keras(self, *args, **options)

    def compile(self, *args: Any, **options: Any) -> Any:
        """Write the rules in another form. See `cadsl.api.compile.compile_to`."""
        from cadsl.api.compile import compile_to

        return compile_to(self, *args, **options)

    def random_planes(self, *args: Any, **options: Any) -> Any:
        """A model's `random` input for a seeded run. See `cadsl.api.networks.random_planes`."""
        from cadsl.api.networks import random_planes

        return random_planes(self, *args, **options)

    def input_planes(self, *args: Any, **options: Any) -> Any:
        """A model's other inputs, step by step. See `cadsl.api.networks.input_planes`."""
        from cadsl.api.networks import input_planes

        return input_planes(self, *args, **options)

    def from_keras(self, model: Any) -> "CellularAutomaton":
        """The automaton that a trained model of this one has become."""
        from cadsl.api.networks import from_keras

        return from_keras(self, model)

    def check(self, *args: Any, **options: Any) -> Any:
        """Test the spec's expectations, or score it on data. See `cadsl.api.check.check`."""
        from cadsl.api.check import check

        return check(self, *args, **options)

    def analyze(self, *args: Any, **options: Any) -> Any:
        """Measure a run. See `cadsl.api.analyze.analyze`."""
        from cadsl.api.analyze import analyze

        return analyze(self, *args, **options)

    def sweep(self, *args: Any, **options: Any) -> Any:
        """Run many variants. See `cadsl.api.sweep.sweep`."""
        from cadsl.api.sweep import sweep

        return sweep(self, *args, **options)

    def _repr_html_(self) -> str:
        from cadsl.api.show import render_automaton_html

        return render_automaton_html(self)

    def __repr__(self) -> str:
        automaton = self.spec.automaton
        rules = ", ".join(rule.notation or rule.name for rule in automaton.rules) or "no rule"
        grid = (
            format_size(automaton.grid.size)
            if all(automaton.grid.size)
            else f"{automaton.grid.dims}-D"
        )
        return f"<CellularAutomaton: {rules}; {len(automaton.states)} states; {grid}>"


def _copy_option(option: Any) -> Any:
    """An option that outlives the call, safe from what the caller does to an array later."""
    return option.copy() if isinstance(option, np.ndarray) else option
