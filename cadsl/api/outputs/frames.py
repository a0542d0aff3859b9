"""A run written to files, each in the format that its extension names."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from cadsl.api.inputs.options import Outputs, check_every, list_outputs
from cadsl.api.outputs.started_run import StartedRun
from cadsl.engine.simulation import Simulation
from cadsl.formats.arrays.writing import Spool, Streamed, wrap_whole, write_npy, write_npz
from cadsl.formats.output import replace_atomically
from cadsl.model.errors import CadslError, Location
from cadsl.model.grid import Box
from cadsl.model.layer import Layer
from cadsl.render.runs.layers import stream_layer, stream_levels, visit_frames
from cadsl.render.shading import Coloring, Shading


@dataclass
class _Output:
    """The frames that are wanted of a run."""

    run: StartedRun
    final: bool
    every: int
    scale: int | None

    @cached_property
    def box(self) -> Box:
        """The part of the grid that the frames cover. For the last frame alone, this runs."""
        if self.final:
            self.run.simulation.advance(self.run.steps)
            return self.run.simulation.box
        return self.run.simulation.extent(self.run.steps, self.every)

    def count_steps_left(self) -> int:
        """The steps between the first frame that is wanted and the last, once `box` has run."""
        return 0 if self.box and self.final else self.run.steps

    def chunks(self) -> Iterator[np.ndarray]:
        """State indices, `[s, t, z, y, x]`."""
        return self.run.simulation.chunks(self.count_steps_left(), self.every, self.box)

    def stream_values(self, layer: Layer | None) -> Streamed:
        """The values of a layer or of the states, shaped for users."""
        simulation = self.run.simulation
        automaton = simulation.automaton
        samples = [len(simulation.samples)] if self.run.batched else []
        times = [] if self.final else [self.run.steps // self.every + 1]
        shape = (*samples, *times, *self.box.size[: automaton.grid.dims][::-1])
        if layer:
            chunks = stream_layer(simulation, layer, self.count_steps_left(), self.every)
            return shape, layer.dtype, chunks
        return shape, automaton.states.dtype, map(automaton.states.decode, self.chunks())

    def stream_picture(self) -> tuple[Iterator[np.ndarray], Coloring, int]:
        """The indices to draw, `[s, t, z, y, x]`, what they stand for, and the grid's axes."""
        automaton = self.run.simulation.automaton
        if self.run.shown is None:
            return self.chunks(), automaton.states, automaton.grid.dims
        shading = Shading(self.run.shown)
        chunks = stream_levels(self.run.simulation, shading, self.count_steps_left(), self.every)
        return chunks, shading, automaton.grid.dims


def _write_npy(path: Path, output: _Output) -> None:
    write_npy(path, *output.stream_values(output.run.shown))


def _write_npz(path: Path, output: _Output) -> None:
    """The frames and all that goes with them. Layers wait in spools until their turn."""
    simulation, layers = output.run.simulation, output.run.list_variable_layers()
    arrays = _stream_states(output)
    with ExitStack() as files:
        spools = {
            one.name: Spool(files.enter_context(TemporaryFile(dir=path.parent))) for one in layers
        }

        def stream_and_spool() -> Iterator[np.ndarray]:
            for _ in visit_frames(simulation, output.count_steps_left(), output.every):
                for name, values in simulation.layers.items():
                    spools[name].add(values[:, None])
                yield simulation.automaton.states.decode(simulation.cells[:, None])

        if layers:
            shape, dtype, _ = arrays["frames"]
            arrays["frames"] = shape, dtype, stream_and_spool()
            arrays |= {one.name: (shape, one.dtype, spools[one.name]) for one in layers}
        write_npz(path, arrays)


def _stream_states(output: _Output) -> dict[str, Streamed]:
    run, simulation = output.run, output.run.simulation
    start, first = run.decode(simulation.cells), simulation.step
    arrays = {"frames": output.stream_values(None), "start": wrap_whole(start)}
    if simulation.automaton.grid.is_infinite:
        arrays["origin"] = wrap_whole(np.array(output.box.corner[: simulation.automaton.grid.dims]))
    if (planes := simulation.allocation(output.box)) is not None:
        period = simulation.allocation_period or max(1, run.steps)
        samples = [len(planes)] if len(planes) > 1 else []
        times = [period] if samples or period > 1 else []
        shape = (*samples, *times, *planes.shape[-simulation.automaton.grid.dims :])
        each = (simulation.allocation(output.box, t) for t in range(first, first + period))
        arrays["allocation"] = shape, planes.dtype, (p[:, None] for p in each if p is not None)
    return arrays


def _write_text(path: Path, output: _Output) -> None:
    """Rows of values. The frames of a 2-D run have an empty line between them."""
    automaton = output.run.simulation.automaton
    _check_flat(output, "a text file")
    delimiter = "," if path.suffix.lower() == ".csv" else " "
    _, dtype, chunks = output.stream_values(output.run.shown)
    with path.open("w", encoding="ascii") as file:
        for chunk in chunks:
            for frame in chunk[0, :, 0]:
                file.write("\n" if automaton.grid.dims == 2 and file.tell() else "")
                np.savetxt(file, frame, "%.9g" if dtype.kind == "f" else "%d", delimiter)


def _write_rle(path: Path, output: _Output) -> None:
    from cadsl.formats.patterns.files import write_rle

    ended = _run_to_pattern(output, "RLE")
    write_rle(path, ended.pattern(), ended.automaton, output.run.setup.stem)


def _write_macrocell(path: Path, output: _Output) -> None:
    from cadsl.formats.patterns.files import write_macrocell

    ended = _run_to_pattern(output, "a macrocell file")
    write_macrocell(path, ended.make_tree(), ended.automaton, output.run.setup.stem)


def _run_to_pattern(output: _Output, what: str) -> Simulation:
    """The simulation at its last step, if a pattern file can hold that."""
    _check_flat(output, what)
    if shown := output.run.shown:
        raise CadslError(f"{what} holds states, and `{shown.name}` is a layer; write .npy or .npz")
    output.run.simulation.advance(output.run.steps)
    return output.run.simulation


def _check_flat(output: _Output, what: str) -> None:
    simulation = output.run.simulation
    if len(simulation.samples) > 1 or simulation.automaton.grid.dims > 2:
        raise CadslError(f"{what} holds one run of 1 or 2 dimensions; write .npy or .npz instead")


def _write_pictures(path: Path, output: _Output) -> None:
    from cadsl.api.outputs.pictures import write_pictures

    if path.suffix.lower() == ".png" and output.run.simulation.automaton.grid.dims > 1:
        output.final = True
    write_pictures(path, *output.stream_picture(), output.scale)


def _write_map(path: Path, output: _Output) -> None:
    from cadsl.api.outputs.maps import write_map

    shape, _, chunks = output.stream_values(output.run.shown)
    write_map(path, output.run, shape, chunks)


_WRITERS: dict[str, Callable[[Path, _Output], None]] = {
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".csv": _write_text,
    ".txt": _write_text,
    ".tif": _write_map,
    ".tiff": _write_map,
    ".rle": _write_rle,
    ".rle.gz": _write_rle,
    ".mc": _write_macrocell,
    ".mc.gz": _write_macrocell,
    **dict.fromkeys([".png", ".gif", ".mp4", ".webm"], _write_pictures),
}


def write_run(
    run: StartedRun,
    outputs: Outputs,
    final: bool,
    every: int,
    scale: int | None,
    save_state: str | Path | None,
) -> None:
    """Run to the end, writing the frames as they come. A failure leaves every file as it was.

    Each format wants other frames, so all files but the last are written from a twin of the run.
    """
    writers = [(path, _choose_writer(path)) for path in list_outputs(outputs)]
    run.check_outputs(save_state, outputs)
    with ExitStack() as unfinished:
        for number, (path, writer) in enumerate(writers, start=1):
            scratch = unfinished.enter_context(replace_atomically(path))
            own = run if number == len(writers) else run.fork()
            writer(scratch, _Output(own, final, check_every(every), scale))
        run.save(save_state)


def _choose_writer(path: Path) -> Callable[[Path, _Output], None]:
    for ending, writer in _WRITERS.items():
        if path.name.lower().endswith(ending):
            return writer
    known = ", ".join(_WRITERS)
    raise CadslError(f"the extension names no format; use one of {known}", Location(str(path)))
