"""Write the files that `test_stored_files.py` opens: `python make_files.py FOLDER`.

Run it with the release whose files are wanted, in a folder that holds the specs named below.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

import cadsl

STATES = {
    "life": ("life.ca", {}),
    "batch": ("life.ca", {"samples": 3, "seed": 7, "boundary": "fixed"}),
    "other_rule": ("life.ca", {"rule": "B36/S23", "size": "10x6"}),
    "stochastic": ("fire.ca", {"set": {"growth": 0.2}, "seed": 5}),
    "checkerboard": ("ising.ca", {}),
    "second_order": ("reversible.ca", {}),
    "infinite": ("glider.rle", {}),
    "blocks": ("critters.ca", {}),
    "allocated": ("mixture.ca", {"allocation": np.arange(32) // 3 % 2}),
}
OUTDATED_SWEEPS = {"blocks": ("allocated_blocks.ca", {"steps": 3, "samples": 2})}
SWEEPS = {
    "rules": (None, {"rules": "30,90,110", "size": 16, "steps": 7, "samples": 2}),
    "params": ("ising.ca", {"set": {"T": "1.5,2.5"}, "steps": 5, "samples": 2}),
}


def save_states(expected):
    for name, (spec, options) in STATES.items():
        automaton = cadsl.load(spec)
        automaton.run(steps=5, save_state=f"{name}.state.npz", **options)
        expected[f"resumed_{name}"] = automaton.run(steps=6, resume=f"{name}.state.npz")


def save_sweeps():
    for name, (spec, options) in (SWEEPS | OUTDATED_SWEEPS).items():
        cadsl.sweep(spec, output=f"{name}.zarr", **options)
        shutil.make_archive(f"{name}.zarr", "zip", f"{name}.zarr")
        shutil.rmtree(f"{name}.zarr")


def discover_specs(expected):
    rng = np.random.default_rng(0)
    rule30 = cadsl.rule("wolfram 30").run(steps=60, size=80)
    halves = np.arange(32) // 16
    recordings = {
        "life": cadsl.load("life.ca").run(steps=8, size=40),
        "three_states": cadsl.rule("B2/S/3").run(steps=6, size=40),
        "noisy": rule30 ^ (rng.random(rule30.shape) < 0.02),
        "stochastic": cadsl.load("fire.ca").run(steps=30, size=40),
        "second_order": cadsl.load("reversible.ca").run(steps=30, size=64),
        "blocks": cadsl.load("critters.ca").run(steps=8, size=32),
        "mixture": cadsl.load("mixture.ca").run(steps=120, allocation=halves),
    }
    for name, frames in recordings.items():
        found = cadsl.discover(frames, output=f"found_{name}.ca", time_limit=10)
        print(name, found.verdict)
        expected[f"found_{name}"] = cadsl.load(f"found_{name}.ca").run(steps=6, seed=3)


if __name__ == "__main__":
    os.chdir(Path(sys.argv[1]))
    frames = {}
    save_states(frames)
    save_sweeps()
    discover_specs(frames)
    np.savez_compressed("expected.npz", **frames)
