"""Systems that lack something: executable memory, or a TensorFlow that can be imported."""

import subprocess
import sys

import numpy as np
import pytest

import cadsl

DENIED = """
import ctypes, sys
PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
if ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0):
    sys.exit(77)

import numpy as np
import cadsl
life = cadsl.rule("B3/S23")
options = {"size": "24x24", "steps": 6}
frames = life.run(**options)
np.save("torus.npy", frames)
np.save("plane.npy", life.run(boundary="infinite", **options))
np.save("means.npy", cadsl.sweep(rules=["B3/S23", "B2/S"], samples=2, **options).means["density"])
cadsl.analyze(life, **options)
assert life.check(frames).passed
cadsl.parse("states a, b; layer u real; grid 8; rule r {_ -> b, u = u + 1}").run(steps=2)

from cadsl.cli.main import main
main()
"""


def run_python(*arguments):
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="prctl is Linux's")
def test_without_executable_memory_auto_takes_the_reference_and_native_is_refused(folder):
    done = run_python(DENIED, "run", "--rule", "B3/S23", "--backend", "native")
    if done.returncode == 77:
        pytest.skip("Linux denies executable memory from version 6.3")
    assert done.returncode == 2, done.stderr
    note, error = done.stderr.splitlines()
    assert "reference back end is used" in note
    assert error.startswith("error: this system denies programs executable memory")
    life, options = cadsl.rule("B3/S23"), {"size": "24x24", "steps": 6}
    assert np.array_equal(np.load("torus.npy"), life.run(**options))
    assert np.array_equal(np.load("plane.npy"), life.run(boundary="infinite", **options))
    swept = cadsl.sweep(rules=["B3/S23", "B2/S"], samples=2, **options)
    assert np.allclose(np.load("means.npy"), swept.means["density"])


def test_a_tensorflow_that_cannot_be_imported_gets_one_message(folder):
    """The current folder comes first among the places to import from."""
    for name in ("keras", "tensorflow"):
        (folder / f"{name}.py").write_text("raise AttributeError('no _tf_api_names')")
    done = run_python("from cadsl.cli.main import main; main()", "compile", "--rule", "B3/S23")
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert message.startswith("error: TensorFlow cannot be imported")
    assert "no _tf_api_names" in message
    assert not list(folder.glob("*.keras"))


@pytest.mark.parametrize("output", [None, "sweep.zarr"])
def test_a_sweep_goes_through_netcdf(output, folder):
    import xarray

    spec = cadsl.parse("param p = 0.5; param q = 2; states 0, 200; grid 8; rule r {_ -> {200: p}}")
    options = {"samples": 2, "steps": 3, "seed": 1 << 40, "measure": "density"}
    results = cadsl.sweep(spec, set={"p": [0.1, 0.7]}, output=output, **options).to_xarray()
    results.to_netcdf("sweep.nc")
    again = xarray.load_dataset("sweep.nc")
    xarray.testing.assert_equal(again, results)
    assert output is None or again.attrs["params"] == '{"q": 2}'
