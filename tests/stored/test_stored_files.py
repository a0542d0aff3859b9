"""What users stored with release 0.1.0 still opens, and gives the cells that it gave then."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray

import cadsl
from tests.stored.make_files import OUTDATED_SWEEPS, STATES, SWEEPS

STORED = Path(__file__).parent / "release_0_1_0"


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The frames that the release gave, in a current folder that holds a copy of its files."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "files"))
    return dict(np.load("expected.npz"))


@pytest.mark.parametrize("name", STATES)
def test_saved_state_resumes_to_the_same_cells(name, expected):
    frames = cadsl.load(STATES[name][0]).run(steps=6, resume=f"{name}.state.npz")
    np.testing.assert_array_equal(frames, expected[f"resumed_{name}"], strict=True)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("found_*.ca")))
def test_discovered_spec_runs_to_the_same_cells(name, expected):
    frames = cadsl.load(f"{name}.ca").run(steps=6, seed=3)
    np.testing.assert_array_equal(frames, expected[name], strict=True)


@pytest.mark.parametrize("name", SWEEPS)
def test_partly_filled_sweep_is_completed_with_the_same_cells(name, expected):
    spec, options = SWEEPS[name]
    for folder in ("whole.zarr", "resumed.zarr.partial"):
        shutil.unpack_archive(f"{name}.zarr.zip", folder)
    for chunk in Path("resumed.zarr.partial").glob("*/c.1.*"):
        chunk.unlink()
    done = cadsl.sweep(spec, output="resumed.zarr", **options)
    whole, resumed = xarray.open_zarr("whole.zarr"), xarray.open_zarr("resumed.zarr")
    assert done.resumed == 2 * (whole.sizes[next(iter(done.axes))] - 1)
    xarray.testing.assert_equal(resumed, whole)


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("life", "1b1f89660fc85b70"),
        ("fire", "98cf2da794e8b0e8"),
        ("ising", "3012615d256a954e"),
        ("critters", "32f3c1b33a50a197"),
    ],
)
def test_a_state_of_format_2_names_its_spec_as_it_always_has(name, fingerprint, expected):
    """If these change, the states that users have saved no longer resume."""
    cadsl.load(f"{name}.ca").run(steps=0, save_state="state.npz")
    assert np.load("state.npz")["spec"].item().startswith(fingerprint)


def test_a_sweep_that_allocated_blocks_by_cell_is_not_continued(expected):
    spec, options = OUTDATED_SWEEPS["blocks"]
    shutil.unpack_archive("blocks.zarr.zip", "blocks.zarr.partial")
    with pytest.raises(cadsl.CadslError, match="holds a sweep with other settings"):
        cadsl.sweep(spec, output="blocks.zarr", **options)
    assert xarray.open_zarr("blocks.zarr.partial").sizes["sample"] == 2
