"""The CPU time and peak memory of reading two large maps as the frames of a run.

    python -m benchmarks.rasters [SIDE]

The maps have a coast of nodata and some holes. Each pair is read in a fresh process.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio

READER = """
import pathlib, re, sys, time
from cadsl.api.inputs.frames.reader import propose_readings

start = time.process_time()
propose_readings(sys.argv[1:], {})
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())
print(f"{time.process_time() - start:.1f} | {int(peak[1]) * 1024 / 1e6:.0f}")
"""
PATCH = 20
CASES = {
    "bytes": ("uint8", 255, 0),
    "float32": ("float32", -9999, 0),
    "bytes, on different grids": ("uint8", 255, 3),
}


def write_map(path: Path, side: int, dtype: str, nodata: int, shift: int, seed: int) -> None:
    patches = np.random.default_rng(seed).integers(1, 5, (side // PATCH,) * 2).astype(dtype)
    patches[:, : len(patches) // 10] = nodata
    patches[:, -1 - seed] = nodata
    cells = patches.repeat(PATCH, 0).repeat(PATCH, 1)
    place = rasterio.Affine(30, 0, 500_000 + 30 * shift, 0, -30, 4_700_000)
    options = {"crs": "EPSG:32619", "transform": place, "tiled": True, "compress": "deflate"}
    with rasterio.open(
        path, "w", "GTiff", *cells.shape, 1, dtype=dtype, nodata=nodata, zlevel=1, **options
    ) as file:
        file.write(cells, 1)


def main(side: str = "10000") -> None:
    print("| two maps | seconds | MB |\n|---|--:|--:|")
    for name, (dtype, nodata, shift) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{t}.tif") for t in range(2)]
            for t, path in enumerate(paths):
                write_map(path, int(side), dtype, nodata, shift * t, t)
            result = subprocess.check_output([sys.executable, "-c", READER, *paths], text=True)
            print(f"| {name} | {result.strip()} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
