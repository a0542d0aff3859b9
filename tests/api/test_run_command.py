import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import cadsl
from cadsl.engine import simulation
from tests.command import cadsl_command

pytestmark = pytest.mark.usefixtures("folder")

CADSL = [sys.executable, "-m", "cadsl"]
GLIDER = "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n"
RESUMABLE = {
    "chance": "states 3\ngrid 9 x 8\nrule r { _ -> {(self + 1) % 3: count(1) / 9} }\nseed 4",
    "blocks": "states 2\ngrid 8 x 6\nrule r { [a b; c d] -> [c a; d b] }",
    "memory": "grid 30\nrule r = wolfram 30\nupdate second_order",
    "mixture": "grid 30\nrule a = wolfram 30\nrule b = wolfram 90\nallocate random a, b per step",
    "flipping": "grid 1d infinite\nrule r = wolfram 73\ninit single",
}


def succeed(line):
    result = cadsl_command(line)
    assert result.status == 0, result.err
    return result


def test_a_batch_streams_to_the_array_that_python_returns(monkeypatch):
    expected = cadsl.load("specs/life.ca").run(size="9x7", steps=10, samples=3, every=2)
    monkeypatch.setattr(simulation, "_CHUNK_BYTES", 400)
    result = succeed("run specs/life.ca --size 9x7 --steps 10 --samples 3 --every 2 -o out.npy")
    assert result.out == ""
    assert np.array_equal(np.load("out.npy"), expected)


def test_every_output_is_written_as_it_would_be_alone(folder):
    line, names = "run specs/forest_fire.ca --size 9x7 --steps 6", ["a.gif", "b.npy", "c.png"]
    succeed(f"{line} -o {' -o '.join(names)} --save-state state.npz")
    assert np.load("state.npz")["step"] == 6
    for name in names:
        succeed(f"{line} -o alone_{name}")
        assert (folder / name).read_bytes() == (folder / f"alone_{name}").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run specs/life.ca --samples 2 -o a.npy -o b.rle", "RLE holds one run"),
        ("run specs/life.ca -o a.npy -o b.doc", "names no format"),
        ("run specs/life.ca -o a.npy -o a.npy", "same name"),
        ("run specs/life.ca -o a.npy --init a.rle --init b.rle", "takes one --init"),
        ("compile specs/life.ca -o a.npz --output=b.rule", "takes one -o"),
        ("discover data.npy -o a.ca -o b.ca", "takes one -o"),
    ],
)
def test_no_file_is_dropped_in_silence_and_a_refusal_writes_none(folder, line, cause):
    result = cadsl_command(line)
    assert result.status == 2 and cause in result.err
    assert not list(folder.glob("[ab].*"))


@pytest.mark.parametrize("room", [1 << 28, 0])
def test_a_ramp_finds_its_ends_in_one_run_if_the_frames_fit(folder, monkeypatch, room):
    rising = cadsl.parse("layer u real; grid 4 x 4; rule { _ -> u = u + 1 }")
    monkeypatch.setattr("cadsl.render.runs.layers._MOST_HELD_BYTES", room)
    if room:
        monkeypatch.delattr(simulation.Simulation, "fork")
    rising.write("u.gif", steps=5)
    assert b"range=0.0..5.0" in (folder / "u.gif").read_bytes()


def test_an_archive_holds_the_start_and_the_allocation(folder):
    (folder / "pair.ca").write_text(
        "rule a = wolfram 0\nrule b = wolfram 255\nallocate random a, b"
    )
    succeed("run pair.ca --steps 2 -o out.npz")
    saved = np.load("out.npz")
    assert np.array_equal(saved["start"], saved["frames"][0])
    assert np.array_equal(saved["allocation"], saved["frames"][1])
    succeed("run pair.ca --steps 2 --seed 1 --allocation out.npz -o again.npy")
    assert np.array_equal(np.load("again.npy")[1:], saved["frames"][1:])


@pytest.mark.parametrize("name", ["out.csv", "out.txt", "out.npz", "out.gif"])
def test_what_is_written_can_start_a_run(name):
    succeed(f"run specs/life.ca --size 9x7 --steps 3 -o {name}")
    succeed(f"run specs/life.ca --init {name} --frame -1 --steps 2 --final -o end.npy")
    assert np.array_equal(
        np.load("end.npy"), cadsl.load("specs/life.ca").run(size="9x7", steps=5)[-1]
    )


def test_an_extra_axis_in_a_file_is_never_guessed():
    succeed("run --rule B3/S23 --size 6x5 --steps 3 -o data.npy")
    assert "--frame K" in cadsl_command("run --rule B3/S23 --init data.npy").err
    for samples in ("--samples", "--samples 4"):
        succeed(f"run --rule B3/S23 --init data.npy {samples} --steps 1 -o batch.npy")
        assert np.load("batch.npy").shape == (4, 2, 5, 6)


@pytest.mark.parametrize("batch", ["", "--samples 2"])
@pytest.mark.parametrize("name", RESUMABLE)
def test_resuming_equals_running_on(folder, name, batch):
    (folder / "it.ca").write_text(RESUMABLE[name])
    succeed(f"run it.ca {batch} --seed 7 --steps 8 --final -o whole.npy")
    succeed(f"run it.ca {batch} --seed 7 --steps 3 --save-state state.npz")
    succeed("run it.ca --resume state.npz --steps 5 --final -o rest.npy")
    assert np.array_equal(np.load("rest.npy"), np.load("whole.npy"))


def test_a_resumed_run_keeps_the_options_it_began_with(folder):
    (folder / "it.ca").write_text("states 2\nparam p = 0.1\ngrid 40\nrule r { _ -> {cell(1): p} }")
    succeed("run it.ca --set p=0.9 --boundary 'fixed 1' --steps 8 --final -o whole.npy")
    succeed("run it.ca --set p=0.9 --boundary 'fixed 1' --steps 3 --save-state state.npz")
    succeed("run it.ca --resume state.npz --steps 5 --final -o rest.npy")
    assert np.array_equal(np.load("rest.npy"), np.load("whole.npy"))


@pytest.mark.parametrize("again", ["", "--size 7x6 --samples 2"])
@pytest.mark.parametrize("boundary", ["reflect", "infinite,periodic"])
def test_a_resumed_run_keeps_its_grid(boundary, again):
    first = f"run specs/life.ca --size 7x6 --samples 2 --boundary {boundary}"
    succeed(f"{first} --steps 8 --final -o whole.npy")
    succeed(f"{first} --steps 3 --save-state state.npz -o first.npy")
    succeed(f"run specs/life.ca {again} --resume state.npz --steps 5 --final -o rest.npy")
    assert np.array_equal(np.load("rest.npy"), np.load("whole.npy"))


def test_a_saved_state_is_not_overruled_or_overwritten():
    succeed("run specs/life.ca --rule B/S --size 7x6 --steps 0 --save-state state.npz")
    for option, cause in (("--size 9x9", "7x6"), ("--samples 2", "1 s"), ("-o state.npz", "input")):
        assert cause in cadsl_command(f"run specs/life.ca --resume state.npz {option}").err
    succeed("run --rule B012345678/S012345678 --resume state.npz --final -o full.npy")
    assert np.load("full.npy").all()


def test_frames_that_are_asked_of_a_task_come_from_the_rule_that_it_finds():
    succeed("run specs/discover.ca --size 20 --init single --steps 5 -o out.npy")
    assert np.array_equal(np.load("out.npy"), cadsl.rule("wolfram 110").run("single", 5, size=20))
    succeed("run specs/discover.ca -o found.ca")
    assert cadsl.load("found.ca").spec.automaton.rules


def test_rle_names_a_rule_file_as_golly_will_find_it(folder):
    succeed("compile specs/sandpile.ca --emit golly")
    succeed("run specs/sandpile.ca --steps 2 -o pile.rle")
    succeed("run pile.rle --steps 1 -o later.rle")
    (folder / "sandpile.rule").rename("Sand-Pile.rule")
    succeed("run pile.rle --rule Sand-Pile --steps 1 -o renamed.rle")
    assert "rule = Sand-Pile:" in (folder / "renamed.rle").read_text()


def test_a_pattern_runs_on_the_plane_unless_given_a_size(folder):
    (folder / "glider.rle").write_text(GLIDER)
    succeed("run glider.rle --steps 400 -o later.rle")
    assert (folder / "later.rle").read_text().endswith(GLIDER)
    succeed("run glider.rle --size 8x8 --steps 32 -o torus.npy")
    frames = np.load("torus.npy")
    assert frames.shape == (33, 8, 8)
    assert np.array_equal(frames[0], frames[-1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.ca -o keep.npy", "missing.ca"),
        ("run broken.ca -o keep.npy", "broken.ca:2"),
        ("run -o keep.npy", "--rule"),
        ("run B3/S23", "--rule"),
        ("run keep.npy", "--init"),
        ("run specs/life.ca --init keep.npy -o keep.npy", "also an input"),
        ("run specs/life.ca --save-state specs/life.ca", "also an input"),
        ("run specs/life.ca --resume keep.npy", "keep.npy"),
        ("run specs/life.ca --set n -o keep.npy", "NAME=NUMBER"),
        ("run specs/life.ca --size 20000x20000 --steps 9000000 -o keep.npy", "disk"),
        ("run specs/life.ca -o keep.xlsx", "extension"),
        ("run specs/life.ca -o nowhere/out.npy", "no folder"),
        ("run specs/life.ca --samples 2 -o out.rle", "one run"),
    ],
)
def test_a_failure_is_one_message_and_damages_nothing(folder, line, cause):
    (folder / "broken.ca").write_text("states 2\nrule r { 0 -> }")
    np.save("keep.npy", np.zeros((4, 4), np.uint8))
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    result = cadsl_command(line)
    assert (result.status, result.out) == (2, "")
    assert result.err.count("error:") == 1
    assert cause in result.err
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_file(folder, ending):
    (folder / "out.npy").write_bytes(b"old")
    line = ["run", "specs/forest_fire.ca", "--steps", str(10**12), "--final", "-o", "out.npy"]
    with subprocess.Popen([*CADSL, *line], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(folder.glob(".cadsl-*")):
            time.sleep(0.02)
        time.sleep(0.2)
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert (folder / "out.npy").read_bytes() == b"old"
    if ending == signal.SIGKILL:
        assert list(folder.glob(".cadsl-*"))
        succeed("run --rule B3/S23 --steps 1 -o next.npy")
    assert not list(folder.glob(".cadsl-*"))


def test_a_full_disk_leaves_the_old_file(folder):
    resource = pytest.importorskip("resource")
    (folder / "out.rle").write_bytes(b"old")
    result = subprocess.run(
        [*CADSL, "run", "--rule", "B3/S23", "--size", "600", "--steps", "0", "-o", "out.rle"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 2
    assert result.stderr.startswith("error: out.rle: cannot write")
    assert (folder / "out.rle").read_bytes() == b"old"


@pytest.mark.parametrize(
    "line", [["run", "--rule", "wolfram 30", "--steps", "100000"], ["analyze", "B3/S23", "--json"]]
)
def test_a_closed_pipe_is_quiet_and_no_negative_answer(line):
    with subprocess.Popen(
        [*CADSL, *line], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_an_error_sent_to_a_closed_pipe_is_no_negative_answer():
    with subprocess.Popen([*CADSL, "run", "absent.ca"], stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("line", "spared"),
    [
        ("--help", {"numpy", "lark"}),
        ("run specs/life.ca --steps 2", {"tensorflow", "deap", "scipy"}),
    ],
)
def test_quick_commands_import_nothing_heavy(line, spared):
    command = [sys.executable, "-X", "importtime", "-m", "cadsl", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not spared & {row.split("|")[-1].strip() for row in log.splitlines()}


@pytest.mark.parametrize(
    "command", ["run", "discover", "compile", "check", "show", "analyze", "sweep"]
)
def test_help_has_an_example(command):
    assert (
        f"cadsl {command}"
        in succeed(f"{command} --help").out.rpartition("Options")[0].split("\n", 1)[1]
    )


def test_version():
    assert succeed("--version").out == f"cadsl {cadsl.__version__}\n"
