"""Sweeps and measures, through the command line and beside what a user would write by hand.

    python -m benchmarks.sweep [--scale FRACTION] [sweeps | measures]

`--scale` shrinks the work. Every stored diagram of the first row is compared with NumPy's.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import cadsl
from benchmarks.discovery_harness import markdown_table
from benchmarks.engine_peers import timed
from benchmarks.jobs import time_command

ACORN = 'grid 2d infinite; rule life = "B3/S23"; init rle "bo$3bo$2o2b3o!"'
ISING = Path(__file__).parent.parent / "specs" / "ising.ca"
ELEMENTARY = "--rules 0..255 --size 64 --steps 63"


def megabytes(path):
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 2**20


def numpy_seconds(store):
    """How long a NumPy look-up takes to make the store's diagrams, without storing them."""
    import xarray

    seconds = 0.0
    for code, stored in enumerate(xarray.open_zarr(store, chunks=None).diagrams):
        diagrams, table = stored.values, (code >> np.arange(8) & 1).astype(np.uint8)
        began, frames = time.process_time(), [diagrams[:, 0]]
        for _ in range(diagrams.shape[1] - 1):
            row = frames[-1]
            frames.append(table.take(4 * np.roll(row, 1, 1) + 2 * row + np.roll(row, -1, 1)))
        made = np.stack(frames, axis=1)
        seconds += time.process_time() - began
        assert np.array_equal(made, diagrams)
    return seconds


def sweeps(scale):
    samples = max(1, round(1024 * scale))
    rows = [
        (f"{ELEMENTARY} --samples {samples}", "a.zarr"),
        (f"{ELEMENTARY} --samples {10 * samples}", "b.zarr"),
        (f"{ELEMENTARY} --samples {samples} --measure density,block_entropy", "c.csv"),
        (f"{ISING} --set T=1.5..3:0.1 --size 64x64 --samples 4 --steps 4000 --every 10", "d.csv"),
    ]
    with tempfile.TemporaryDirectory() as folder:

        def row(options, name):
            seconds, memory = time_command(f"sweep {options} -o {Path(folder, name)}")
            shown = f"`{options.replace(str(ISING), 'specs/ising.ca')} -o {name}`"
            return shown, f"{seconds:.1f}", f"{memory:.0f}", f"{megabytes(Path(folder, name)):.1f}"

        markdown_table(["cadsl sweep", "s", "peak MB", "stored MB"], (row(*r) for r in rows))
        seconds = numpy_seconds(Path(folder, "a.zarr"))
        print(f"NumPy makes the first row's diagrams in {seconds:.1f} s, and stores nothing.\n")


def measures(scale):
    import cellpylib

    steps = max(2, round(1000 * scale))
    diagram = cadsl.rule("wolfram 110").run(size=1000, steps=steps)

    def theirs():
        return cellpylib.average_cell_entropy(diagram), cellpylib.average_mutual_information(
            diagram
        )

    work = {
        f"CellPyLib's two entropies of 1,000 cells, {steps:,} steps": theirs,
        "all measures of the same diagram": lambda: cadsl.analyze(diagram),
        f"all measures of 8-state Generations, 512², {steps:,} steps": (
            lambda: cadsl.analyze("B2/S345/8", size=512, steps=steps)
        ),
        f"all measures of the acorn on the infinite plane, {5 * steps:,} steps": (
            lambda: cadsl.analyze(cadsl.parse(ACORN), steps=5 * steps)
        ),
    }
    cadsl.analyze(diagram[:2])
    seconds = (timed(job)[0] for job in work.values())
    markdown_table(["work", "s"], zip(work, (f"{s:.3f}" for s in seconds), strict=True))


def main():
    parts = {"sweeps": sweeps, "measures": measures}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    os.environ["CADSL_THREADS"] = "1"
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments.scale)


if __name__ == "__main__":
    main()
