"""Hostile input, given to the real command with its memory capped at 2 GB."""

import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

resource = pytest.importorskip("resource")

RULE = "states 2\nrule r { _ -> %s }\n"
DOUBLING = "".join(f"let a{i + 1} = a{i} + a{i}\n" for i in range(200))
TANGLE = " + ".join(
    f"cell({i}, 0) * cell({i * 7 % 40}, 1) * cell({i * 11 % 40}, 2)" for i in range(40)
)


def npy(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("frames.npy", npy((4, 40_000, 40_000)) + bytes(1 << 20))
        archive.filelist[0].file_size = 1 << 33


CASES = {
    "wide.ca": ("run", "grid 1000000000 x 10\n" + RULE % 0, "cells along one axis"),
    "deep.ca": ("run", RULE % ("(" * 10_000 + "0" + ")" * 10_000), "nesting"),
    "doubling.ca": ("run", "let a0 = self\n" + DOUBLING + RULE % "a200 % 2", "limit"),
    "literal.ca": ("run", RULE % ("9" * 100_000), "digits"),
    "states.ca": ("run", "states 1000000000\nrule r { _ -> 0 }", "states"),
    "radius.ca": ("run", "neighborhood moore 100000\n" + RULE % "count(1) % 2", "radius"),
    "tangle.ca": ("run", RULE % f"({TANGLE}) // 10", "decision diagram"),
    "layers.ca": (
        "run",
        "grid 30000 x 30000; layer u real; layer v real; layer w real; rule { _ -> u = 1 }",
        "bytes of variable layers",
    ),
    "count.rle": ("run", "x = 1, y = 1\n1000000000000o!", "limit"),
    "line.csv": ("discover", "0," * (1 << 22), "columns in a table"),
    "bomb.npz": ("discover", bomb, "bytes decoded"),
    "overstated.npy": (
        "discover",
        lambda path: path.write_bytes(npy((9, 10**6, 10**6))),
        "truncated",
    ),
    "pickled.npy": ("discover", lambda path: np.save(path, np.array([{}])), "pickled"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_by_name(name, tmp_path):
    command, content, cause = CASES[name]
    content(tmp_path / name) if callable(content) else (tmp_path / name).write_text(content)
    result = subprocess.run(
        [sys.executable, "-m", "cadsl", command, str(tmp_path / name)],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )
    assert result.returncode == 2, result.stderr
    assert result.stderr.startswith(f"error: {tmp_path / name}")
    assert cause in result.stderr
