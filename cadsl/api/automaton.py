"""The object that users hold: a spec, with everything that can be done to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    TypeVar,
    Unpack,
    cast,
    overload,
)

import numpy as np

from cadsl import api
from cadsl.api.inputs.loading import open_setup, parse_setup
from cadsl.api.inputs.options import (
    ArraySource,
    Layers,
    Outputs,
    Overrides,
    Params,
    RunOptions,
    check_every,
    check_keywords,
)
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.api.outputs.started_run import StartedRun
from cadsl.api.run import begin_run, record_layers, record_run, shorten_run
from cadsl.api.solving import solve_task
from cadsl.engine.simulation import Simulation
from cadsl.model.errors import CadslError
from cadsl.model.grid import format_size
from cadsl.model.program import Program, lower
from cadsl.model.spec import Spec

if TYPE_CHECKING:
    from cadsl.api.networks import KerasModel
    from cadsl.api.rule_batch import RuleBatch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _LazyMethod(Generic[_Arguments, _Result]):
    """A function of a `Setup` as a method, with its own signature and docstring.

    `find` gives the function, so that its module is imported only when the method is used.
    """

    def __init__(self, find: Callable[[], Callable[Concatenate[Setup, _Arguments], _Result]]):
        self._find = find

    def __get__(self, automaton: HasSetup | None, _: type) -> Callable[_Arguments, _Result]:
        function: Any = self._find()
        return function if automaton is None else MethodType(function, automaton.setup)


@dataclass(frozen=True, repr=False)
class CellularAutomaton:
    """An automaton with its start, seed and tasks. It never changes; `replace` makes variants.

    Each method hands `setup` to the module of its command, which is imported on first use.
    """

    setup: Setup

    check = _LazyMethod(lambda: api.check.check)
    analyze = _LazyMethod(lambda: api.analyze.analyze)
    sweep = _LazyMethod(lambda: api.sweep.sweep)
    forecast = _LazyMethod(lambda: api.forecast.forecast)
    compile = _LazyMethod(lambda: api.compile.compile_to)
    to_keras = _LazyMethod(lambda: api.networks.to_keras)
    input_planes = _LazyMethod(lambda: api.networks.input_planes)
    random_planes = _LazyMethod(lambda: api.networks.random_planes)

    @classmethod
    def of(cls, spec: Spec, text: str | None = None) -> "CellularAutomaton":
        """The automaton of a verified spec."""
        return cls(Setup(spec, text=text))

    @property
    def spec(self) -> Spec:
        """The intermediate form."""
        return self.setup.spec

    @property
    def text(self) -> str | None:
        """The source as written, where there is one."""
        return self.setup.text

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

    @check_keywords
    def replace(self, **options: Unpack[Overrides]) -> "CellularAutomaton":
        """This automaton with parts of its spec overridden. Options that are None are ignored.

        - `set`: new values for `param`s, by name. `rule`: what may follow `rule x =`.
          `rules_dir`: another folder to seek its `.rule` file in.
        - `size`: `"64x32"` or `(64, 32)`, width first. `boundary`: `"periodic"`, `"fixed"`,
          `"fixed STATE"`, `"reflect"` or `"infinite"`, or one for each axis with commas between.
        - `init`: an array, a file, `"single"`, `"random"` or `"random DENSITY"`. `frame` picks one
          frame of it, and `axes`, `labels`, `missing`, `outside`, `cell_size` and `crop` say how
          to read it. `previous`: the frame before.
        - `allocation`: rule indices, as an array or a file. `samples`, `seed`, `steps`: numbers.
        - `layers`: arrays or files by name, for given layers and for the start of variable ones.
        """
        return CellularAutomaton(apply_overrides(self.setup, **_copy_arrays(options)))

    @check_keywords
    def run(
        self,
        start: ArraySource | None = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        until: str | None = None,
        show: str | None = None,
        backend: str = "auto",
        resume: str | Path | None = None,
        save_state: str | Path | None = None,
        output: Outputs = None,
        scale: int | None = None,
        **options: Unpack[RunOptions],
    ) -> np.ndarray:
        """The start and the frame after each of `steps` steps, as `[t, *grid]` or `[s, t, *grid]`.

        `final` gives the last frame alone, with no time axis, and `every` thins the frames. A
        start with one axis more than the grid is a batch. `output` writes the frames to files as
        well; `write` does only that. `until="stable"` ends with the first step that changes
        nothing. `show` names a layer to give in place of the states, as a spec without states does
        anyway. Other options are those of `replace`.
        """
        run = shorten_run(self._begin(start, steps, backend, resume, options, show), until, every)
        if output is not None:
            from cadsl.api.outputs.frames import write_run

            run.check_outputs(save_state, output)
            write_run(run.fork(), output, final, every, scale, None)
        return record_run(run, final, every, save_state)

    @check_keywords
    def run_layers(
        self,
        start: ArraySource | None = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        until: str | None = None,
        backend: str = "auto",
        resume: str | Path | None = None,
        save_state: str | Path | None = None,
        **options: Unpack[RunOptions],
    ) -> dict[str, np.ndarray]:
        """As `run`, with the states under `"frames"` and each variable layer under its name."""
        run = shorten_run(self._begin(start, steps, backend, resume, options), until, every)
        if not (layers := run.list_variable_layers()):
            return {"frames": record_run(replace(run, shown=None), final, every, save_state)}
        arrays = record_layers(run, [None, *layers], final, every, save_state)
        return dict(zip(["frames", *(layer.name for layer in layers)], arrays, strict=True))

    @check_keywords
    def frames(
        self,
        start: ArraySource | None = None,
        steps: int | None = None,
        *,
        every: int = 1,
        until: str | None = None,
        show: str | None = None,
        backend: str = "auto",
        resume: str | Path | None = None,
        **options: Unpack[RunOptions],
    ) -> Iterator[np.ndarray]:
        """The frames of `run`, one at a time, without holding them all."""
        start = start.copy() if isinstance(start, np.ndarray) else start
        run = shorten_run(self._begin(start, steps, backend, resume, options, show), until, every)
        return run.frames(check_every(every))

    @check_keywords
    def write(
        self,
        output: str | Path | Sequence[str | Path],
        start: ArraySource | None = None,
        steps: int | None = None,
        *,
        final: bool = False,
        every: int = 1,
        until: str | None = None,
        show: str | None = None,
        scale: int | None = None,
        backend: str = "auto",
        resume: str | Path | None = None,
        save_state: str | Path | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        """Stream the frames of `run` to a file or several, in the formats that they name."""
        from cadsl.api.outputs.frames import write_run

        run = shorten_run(self._begin(start, steps, backend, resume, options, show), until, every)
        write_run(run, output, final, every, scale, save_state)

    @check_keywords
    def simulation(self, backend: str = "auto", **options: Unpack[Overrides]) -> Simulation:
        """A run to step by hand, which works in state indices `[s, z, y, x]`."""
        return self.replace(**options)._begin(None, None, backend, None, {}).simulation

    def _begin(
        self,
        start: ArraySource | None,
        steps: int | None,
        backend: str,
        resume: str | Path | None,
        options: RunOptions,
        show: str | None = None,
    ) -> StartedRun:
        setup = self.setup if options.get("rule") else self.solved.setup
        if start is not None:
            options = options | {"init": start}
        return begin_run(setup, backend, resume, show, steps=steps, **options)

    @cached_property
    def solved(self) -> "CellularAutomaton":
        """This automaton or, if it has a task and no rule, the one that the task discovers."""
        return self if self.spec.automaton.rules else CellularAutomaton(solve_task(self.setup))

    def from_keras(self, model: "KerasModel") -> "CellularAutomaton":
        """The automaton that a trained model of this one has become."""
        return CellularAutomaton(api.networks.from_keras(self.setup, model))

    def _repr_html_(self) -> str:
        return api.show.render_automaton_html(self.setup)

    def __repr__(self) -> str:
        automaton = self.spec.automaton
        rules = ", ".join(rule.notation or rule.name for rule in automaton.rules) or "no rule"
        grid = (
            format_size(automaton.grid.size)
            if all(automaton.grid.size)
            else f"{automaton.grid.dims}-D"
        )
        return f"<CellularAutomaton: {rules}; {len(automaton.states)} states; {grid}>"


def load(
    path: str | Path,
    params: Params | None = None,
    rules_dir: str | Path | None = None,
    layers: Layers | None = None,
) -> CellularAutomaton:
    """The automaton in a `.ca` spec, a Golly `.rule` file or a pattern file.

    `params` overrides the spec's `param`s, and `layers` the values of its layers. `.rule` files
    are sought beside the file that names them, then in `rules_dir`.
    """
    return CellularAutomaton(
        open_setup(Path(path), params=params, rules_dir=rules_dir, layers=layers)
    )


def parse(
    text: str,
    params: Params | None = None,
    rules_dir: str | Path | None = None,
    layers: Layers | None = None,
) -> CellularAutomaton:
    """The automaton in the text of a spec, whose paths start from the current folder."""
    return CellularAutomaton(parse_setup(text, None, params, rules_dir, layers))


@overload
def rule(text: str | int, rules_dir: str | Path | None = None) -> CellularAutomaton: ...
@overload
def rule(text: np.ndarray | Sequence[Any], *, family: str | None = None) -> Any: ...
def rule(
    text: Any, rules_dir: str | Path | None = None, *, family: str | None = None
) -> "CellularAutomaton | RuleBatch":
    """The automaton of a bare rule, such as `B3/S23`, `wolfram 110` or `WireWorld.rule`.

    An array is a table, whose entry i is digit i of a code: by default of `wolfram`, at the radius
    that its length implies, or else of a `family` such as `"totalistic states 3"`. An array of
    tables, `[rule, entry]`, gives a `RuleBatch`.
    """
    if isinstance(text, np.ndarray | list | tuple) and np.iterable(text):
        from cadsl.api.rule_batch import RuleBatch

        if len(text) and np.iterable(text[0]):
            return RuleBatch.of(text, family)
        text = RuleBatch.of([text], family).format_rule(0)
    elif family is not None:
        raise CadslError("`family` says how to read a table, and this is no array")
    return CellularAutomaton(open_setup(None, rule=str(text), rules_dir=rules_dir))


def _copy_arrays(options: Overrides) -> Overrides:
    """Options that outlive the call, safe from what the caller does to an array later."""
    copies = {n: v.copy() if isinstance(v, np.ndarray) else v for n, v in options.items()}
    return cast(Overrides, copies)
