"""How long files take to read, and oversized ones to refuse.

    python -m benchmarks.formats [WORD]

WORD picks the rows whose name has it. Each file is read in a fresh process; the figures are its
CPU time after the imports, and its peak memory.
"""

import gzip
import io
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from cadsl.formats.patterns.rle import format_rle
from cadsl.model.cells.pattern import Pattern

GOLLY = Path("/usr/share/golly")
READER = """
import pathlib, re, sys, time
import cadsl.formats.pictures.reader
from cadsl.formats.frames import read_frames
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.formats.rules.reader import read_rule
from cadsl.model.errors import CadslError

path, start, outcome = pathlib.Path(sys.argv[1]), time.process_time(), "read"
try:
    if path.suffix == ".rule":
        read_rule(str(path))
    elif is_pattern_file(path):
        read_pattern(path)
    else:
        read_frames([path])
except CadslError:
    outcome = "refused"
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(f"{outcome} | {time.process_time() - start:.2f} | {int(peak) // 1024}")
"""


def soup(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)


def rle(side: int) -> bytes:
    return format_rle(Pattern.of_array(soup(side, side)), None).encode()


def csv(frames: int, cell: str) -> bytes:
    file = io.BytesIO()
    np.savetxt(file, soup(512, 512), cell, ",")
    return (file.getvalue() + b"\n") * frames


def picture(kind: str, frames: int, side: int, scale: int, mode: str) -> bytes:
    file, size = io.BytesIO(), (side * scale,) * 2
    first, *rest = (
        Image.fromarray(255 * frame).resize(size, Image.Resampling.NEAREST).convert(mode)
        for frame in soup(frames, side, side)
    )
    first.save(file, kind, save_all=bool(rest), append_images=rest)
    return file.getvalue()


def archive_bomb() -> bytes:
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("frames.npy", "w") as member,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (1100, 1 << 20)}
        np.lib.format.write_array_header_1_0(member, header)
        for _ in range(1100):
            member.write(bytes(1 << 20))
    return file.getvalue()


def table(states: int, rows: int, symmetry: str, members: int) -> bytes:
    """Moore rows whose entries are all different random sets of states."""
    rng = np.random.default_rng(0)
    lines = ["@TABLE", f"n_states:{states}", "neighborhood:Moore", f"symmetries:{symmetry}"]
    for row in range(rows):
        names = [f"v{row}_{entry}" for entry in range(9)]
        for name in names:
            chosen = ",".join(map(str, rng.choice(states, members, replace=False)))
            lines.append(f"var {name}={{{chosen}}}")
        lines.append(",".join([*names, str(row % states)]))
    return "\n".join(lines).encode()


def packed(piece: bytes, megabytes: int) -> bytes:
    return gzip.compress(piece * ((1 << 20) // len(piece))) * megabytes


def quadtree(levels: int) -> bytes:
    return ("[M2]\n*$\n" + "".join(f"{n + 3} {n} {n} {n} {n}\n" for n in range(1, levels))).encode()


CASES: dict[str, tuple[str, Callable[[], bytes]]] = {
    "Golly's slowest rule file, Tempesti": ("a.rule", (GOLLY / "Rules/Tempesti.rule").read_bytes),
    "`permute` table, 100 rows of 8 distinct sets": ("a.rule", lambda: table(8, 100, "permute", 3)),
    "RLE soup, 1,024²": ("a.rle", lambda: rle(1024)),
    "RLE soup, 4,096²": ("a.rle", lambda: rle(4096)),
    "macrocell, 4 million live cells": ("a.mc", lambda: quadtree(12)),
    "CSV, 10 frames of 512²": ("a.csv", lambda: csv(10, "%d")),
    "CSV, 100 frames of 512²": ("a.csv", lambda: csv(100, "%d")),
    "CSV with decimals, 10 frames of 512²": ("a.csv", lambda: csv(10, "%.1f")),
    "PNG of 512² cells, 4 pixels each": ("a.png", lambda: picture("PNG", 1, 512, 4, "RGB")),
    "GIF, 100 frames of 128² cells, 4 pixels each": (
        "a.gif",
        lambda: picture("GIF", 100, 128, 4, "L"),
    ),
    "TIFF, 100 frames of 1,024²": ("a.tif", lambda: picture("TIFF", 100, 1024, 1, "L")),
    "RLE run of 10^12": ("a.rle", lambda: b"1000000000000o!"),
    "gzip of 4 GB": ("a.rle.gz", lambda: packed(b"o", 4096)),
    "gzip of 120 million live cells in RLE": ("a.rle.gz", lambda: packed(b"o", 120)),
    "gzip of 120 million live cells in `.cells`": ("a.cells.gz", lambda: packed(b"OOO.OOO\n", 120)),
    "gzip of 60 million lines": ("a.csv.gz", lambda: packed(b"0\n", 120)),
    "`.npz` of 1.1 GB": ("a.npz", archive_bomb),
    "macrocell 2^63 cells wide": ("a.mc", lambda: quadtree(61)),
    "gzip of one macrocell line of 120 MB": (
        "a.mc.gz",
        lambda: gzip.compress(b"[M2]\n4") + packed(b" 11", 120),
    ),
    "table whose diagram explodes": ("a.rule", lambda: table(64, 100, "none", 32)),
    "`permute` table whose diagram explodes": ("a.rule", lambda: table(64, 300, "permute", 32)),
}


def main(word: str = "") -> None:
    print("| file | outcome | seconds | MB |\n|---|---|---|---|")
    for name, (file, make) in CASES.items():
        if word in name and (GOLLY.exists() or "Golly" not in name):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, file).write_bytes(make())
                command = [sys.executable, "-c", READER, Path(folder, file)]
                print(f"| {name} | {subprocess.check_output(command, text=True).strip()} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
