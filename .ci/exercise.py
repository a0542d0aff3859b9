"""Use an installed cadsl as its users do, so that each library it depends on has some work to do.

python exercise.py SPECS, in a folder that it may write to.
"""

import pkgutil
import platform
import re
import shlex
import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

import cadsl


def run_command(line):
    command = [Path(sys.executable).with_name("cadsl"), *shlex.split(line)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def list_dependencies():
    """The installed distributions that cadsl asks for by name."""
    names = {re.match(r"[\w.-]+", line)[0] for line in metadata.requires("cadsl")} - {"cadsl"}
    return [found for name in sorted(names) for found in metadata.distributions(name=name)]


def import_everything():
    """A version that was built for another NumPy, or that lacks a name, mostly fails here."""
    for module in pkgutil.walk_packages(cadsl.__path__, "cadsl."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    wanted = {dependency.name for dependency in list_dependencies()}
    for module, owners in metadata.packages_distributions().items():
        if wanted.intersection(owners) and module.isidentifier() and not module.startswith("_"):
            import_module(module)


def run_three_commands(specs):
    from cadsl.cnn.tensorflow.quiet import keras

    run_command(f"run {shlex.quote(str(specs / 'life.ca'))} --size 100x100 --steps 20 -o data.npy")
    run_command("discover data.npy -o rules.ca")
    run_command("compile rules.ca --emit tf")
    frames = np.load("data.npy")[..., None].astype("float32")
    model = keras.saving.load_model("rules.keras")
    assert np.array_equal(model.predict(frames[:-1], verbose=0), frames[1:])


def run_stochastic_model(specs):
    from cadsl.cnn.tensorflow.quiet import keras, tf

    fire = cadsl.load(specs / "forest_fire.ca").replace(size="48x32", samples=3, steps=4)
    frames = fire.run(backend="reference")
    for backend in ("native", "tf"):
        assert np.array_equal(fire.run(backend=backend), frames), backend
    frames, planes = frames[..., None].astype("float32"), fire.random_planes()
    model = keras.saving.load_model(fire.compile("fire.keras").path)
    for t, random in enumerate(planes):
        stepped = model.predict({"state": frames[:, t], "random": random}, verbose=0)
        assert np.array_equal(stepped, frames[:, t + 1])
    saved = tf.saved_model.load(str(fire.compile("fire").path))
    rolled = saved.signatures["rollout"](steps=4, state=frames[:, 0], random=planes)
    assert np.array_equal(rolled["frames"], frames)


def run_sweep():
    import xarray
    from distributed import LocalCluster

    options = {"size": "16x16", "steps": 5, "samples": 3}
    rules = ["B3/S23", "B36/S23"]
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for store, scheduler in (("here.zarr", None), ("there.zarr", cluster.scheduler_address)):
            done = cadsl.sweep(
                rules=rules, measure="all", output=store, scheduler=scheduler, **options
            )
            done.to_xarray().to_netcdf("sweep.nc")
            diagrams = xarray.load_dataset("sweep.nc").diagrams.sel(rule=rules[1])
            assert np.array_equal(diagrams, cadsl.rule(rules[1]).run(**options))


def read_and_draw():
    """Markdown, pictures, help, and discovery from frames with holes."""
    Path("ring.ca.md").write_text(
        "# A ring\n\n```cadsl\nstates 2\ngrid 40\nrule = wolfram 110\n```\n"
    )
    assert "--steps" in run_command("run --help")
    assert "110" in run_command("show ring.ca.md")
    frames = cadsl.rule("B3/S23").run(size="24x24", steps=6)
    cadsl.rule("B3/S23").write("life.gif", size="24x24", steps=6)
    assert cadsl.rule("B3/S23").check("life.gif").passed
    holes = np.ma.masked_where(np.random.default_rng(0).random(frames.shape) < 0.1, frames)
    assert "B3/S23" in cadsl.discover(holes).source


def write_and_read_back():
    """Rasters and films."""
    life = cadsl.rule("B3/S23")
    for name in ("life.tif", "life.mp4", "life.webm"):
        life.write(name, size="24x24", steps=6)
        assert life.check(name).passed, name


if __name__ == "__main__":
    import_everything()
    run_three_commands(Path(sys.argv[1]))
    run_stochastic_model(Path(sys.argv[1]))
    run_sweep()
    read_and_draw()
    write_and_read_back()
    versions = (f"{each.name} {each.version}" for each in list_dependencies())
    print(f"Python {platform.python_version()}", *versions, sep=", ")
