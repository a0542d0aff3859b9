"""The CPU time and peak memory of forecasts and their validation, on large maps with six drivers.

    python -m benchmarks.forecasts [SIDE] [CASE...]

Each case is a whole command in a fresh process, from reading the maps to writing the result.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio

DRIVERS = [f"d{i}" for i in range(6)]
SPEC = """
states forest = 1, built = 2, farm = 3
outside 255
grid 2d reflect
{layers}
let pull = 2 * mean(other == built over moore 10) - 0.6 * log(1 + distance(built))
let land = 0.4 * d0 - 0.3 * d1 + 0.2 * max(d2, 0) - 0.2 * d3 + 0.1 * d4
let p(logit) = 0.5 / (1 + exp(-logit))
rule change {{
  forest -> {{built: p(pull + land - 2), farm: p(3 * mean(other == farm over moore 1) - 5)}}
  farm -> {{built: p(pull + d5 - 2), forest: 0.01}}
}}
"""
FORECAST = "forecast land.ca --init 0.tif --samples 20 -o map.tif --chances chances.tif"
CASES = {
    "step": FORECAST,
    "demand": f"{FORECAST} --demand built=+{{change}},forest=-{{half}}",
    "ensemble": f"{FORECAST} --steps 2",
    "check": "check land.ca --against 0.tif 1.tif",
}
PATCH = 10


def write_site(folder: Path, side: int) -> None:
    """Patchy maps with a coast, whose drivers are nodata at sea."""
    rng, shape = np.random.default_rng(0), (side // PATCH,) * 2
    before = rng.choice(np.uint8([1, 2, 3]), shape, p=[0.6, 0.1, 0.3])
    maps = {"0": before, "1": np.where(rng.random(shape) < 0.03, np.uint8(2), before)}
    maps |= {name: rng.standard_normal(shape, np.float32) for name in DRIVERS}
    place = {"crs": "EPSG:32619", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4.7e6)}
    for name, patches in maps.items():
        cells = patches.repeat(PATCH, 0).repeat(PATCH, 1)
        if name in DRIVERS:
            cells += 0.1 * rng.random(cells.shape, np.float32)
        cells[:, : side // 20] = 255
        with rasterio.open(
            folder / f"{name}.tif", "w", "GTiff", *cells.shape, 1, dtype=cells.dtype, nodata=255,
            **place,
        ) as file:  # fmt: skip
            file.write(cells, 1)
    layers = "\n".join(f'layer {name} real from "{name}.tif"' for name in DRIVERS)
    (folder / "land.ca").write_text(SPEC.format(layers=layers))


def main(side: str = "5000", *cases: str) -> None:
    print("| case | CPU s | peak GB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write_site(Path(folder), int(side))
        change = int(side) ** 2 // 50
        for name in cases or CASES:
            words = CASES[name].format(change=change, half=change // 2).split()
            command = [sys.executable, "-m", "cadsl", *words]
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
                _, status, used = os.wait4(process.pid, 0)
            assert os.waitstatus_to_exitcode(status) in (0, 1), name
            seconds = used.ru_utime + used.ru_stime
            print(f"| {name} | {seconds:.0f} | {used.ru_maxrss * 1024 / 1e9:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
