"""The command as a user at a terminal meets it."""

import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import cadsl
from tests.render.terminals import ENTER_SCREEN, Terminal, environment, pixels_of

LIFE = ("run", "--rule", "B3/S23")
ENDLESS = ("--steps", 10**6)
LEFT, RIGHT = "\x1b[D", "\x1b[C"


def live_cells(terminal, height, width):
    """The cells inside the border of a picture drawn in half blocks."""
    return pixels_of(terminal.screen)[2 : 2 + height, 1 : 1 + width] == "ink"


def step_in(lines):
    return int(re.search(r"step ([\d,]+)", "\n".join(lines))[1].replace(",", ""))


def test_a_run_plays_in_place_ends_by_itself_and_leaves_its_last_frame():
    last = cadsl.rule("B3/S23").run(size="64x32", steps=12, final=True)
    with Terminal.cadsl(*LIFE, "--size", "64x32", "--steps", 12) as terminal:
        status, lines = terminal.finish()
        assert status == 0
        assert terminal.is_restored()
    assert np.array_equal(live_cells(terminal, 32, 64), last)
    assert lines[18] == f"B3/S23   step 12 of 12   population {last.sum()}"
    played = terminal.written.split(ENTER_SCREEN)[1].split(b"\x1b[?1049l")[0]
    assert re.findall(rb"step (\d+)", played) == [b"%d" % step for step in range(13)]
    assert b"\x1b[2J" not in played
    assert b"\n" not in played


def test_an_animation_has_the_colours_of_the_spec(tmp_path):
    (spec := tmp_path / "tricolor.ca").write_text(
        'states 3\ncolors { 1: "#102030", 2: "#f0e0d0" }\ngrid 50 x 31\nrule r { _ -> sum() % 3 }'
    )
    with Terminal.cadsl("run", spec, *ENDLESS) as terminal:
        step = step_in(terminal.wait_for("population"))
    expected = np.array(["paper", "102030", "f0e0d0"])[cadsl.load(spec).run(steps=step)[-1]]
    assert (pixels_of(terminal.screen)[2:33, 1:51] == expected).all()


def test_keys_pause_step_zoom_pan_and_quit():
    life = cadsl.rule("B3/S23").replace(size="64x32")
    with Terminal.cadsl(*LIFE, "--size", "64x32", *ENDLESS) as terminal:
        terminal.wait_for("q quit")
        terminal.press(" ")
        step = step_in(terminal.wait_for("paused")) + 2
        terminal.press("nn")
        terminal.wait_for(f"step {step:,} of")
        cells = life.run(steps=step, final=True)
        assert np.array_equal(live_cells(terminal, 32, 64), cells)
        terminal.press("+")
        terminal.wait_for("x 12..51")
        terminal.press(RIGHT * 9)
        terminal.wait_for("x 24..63")
        terminal.press(LEFT)
        terminal.wait_for("x 14..53, y 5..26")
        assert np.array_equal(pixels_of(terminal.screen)[:44:2, ::2] == "ink", cells[5:27, 14:54])
        terminal.press("f>> ")
        terminal.wait_for("speed ×4")
        terminal.press("q")
        assert terminal.finish()[0] == 0
        assert terminal.is_restored()


@pytest.mark.parametrize(
    ("interrupt", "status"),
    [(lambda t: t.press("\x1a\x03"), 130), (lambda t: t.process.send_signal(signal.SIGTERM), 143)],
)
def test_the_terminal_is_restored_after_an_interruption(interrupt, status):
    with Terminal.cadsl(*LIFE, *ENDLESS) as terminal:
        terminal.wait_for("population")
        interrupt(terminal)
        assert terminal.finish()[0] == status
        assert terminal.is_restored()
    assert b"Traceback" not in terminal.written


def test_the_picture_follows_the_window_down_to_a_tiny_size():
    with Terminal.cadsl(*LIFE, "--size", "300x200", *ENDLESS) as terminal:
        terminal.wait_for("scaled 1:2.5")
        terminal.resize(14, 5)
        assert "1:20" in terminal.wait_for("1:20")[3]
        terminal.resize(1, 1)
        terminal.read()
        terminal.resize(160, 60)
        assert not any("scaled" in line for line in terminal.wait_for("speed"))
        terminal.press("q")
        assert terminal.finish()[0] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "--rule", "totalistic 777 states 3", "--steps", 2),
        ("run", "--rule", "outer_totalistic 2240", "--size", "9x9x9", "--steps", 2),
        ("show", "B3/S23"),
    ],
)
def test_a_tiny_terminal_is_enough(arguments):
    with Terminal.cadsl(*arguments, columns=10, rows=4) as terminal:
        assert terminal.finish()[0] == 0
    printed = re.sub(r"\x1b\[[\d;?]*.", "", terminal.written.split(b"\x1b[?1049l")[-1].decode())
    assert max(map(len, printed.splitlines())) <= 10


def test_slices_turn_and_the_allocation_can_be_seen(tmp_path):
    (spec := tmp_path / "layers.ca").write_text(
        "grid 30 x 30 x 9\nrule a { _ -> 1 }\nrule b { _ -> 0 }\nallocate { a when z == 8; b }"
    )
    with Terminal.cadsl("run", spec, *ENDLESS) as terminal:
        assert re.findall(r"z \d", terminal.wait_for("population 900")[0]) == ["z 3", "z 4"]
        terminal.press("]" * 9)
        terminal.wait_for("z 7..8 of 9")
        assert (pixels_of(terminal.screen)[2:32, 34:64] == "ink").all()
        terminal.press("a")
        terminal.wait_for("   allocation")
        assert len(set(pixels_of(terminal.screen)[2:32, [1, 34]].ravel())) == 2


def test_a_hexagonal_grid_is_drawn_so_that_its_hexagons_stand_upright():
    command = "run", "--rule", "B123456/S0123456H", "--init", "single", "--size", "33x33"
    with Terminal.cadsl(*command, "--steps", 8, "--final") as terminal:
        terminal.finish()
    rows, columns = np.nonzero(pixels_of(terminal.screen)[4:37, 1:34] == "ink")
    assert len(rows) == 1 + 3 * 8 * 9
    assert all(abs(columns[rows == row].mean() - 16) <= 0.5 for row in set(rows))


def test_a_1d_diagram_has_its_allocation_beside_it(tmp_path):
    (spec := tmp_path / "mix.ca").write_text(
        "grid 30\nrule a = wolfram 30\nrule b = wolfram 90\nallocate { a when x < t; b }\nsteps 29"
    )
    with Terminal.cadsl("run", spec) as terminal:
        _, lines = terminal.finish()
    assert np.array_equal(live_cells(terminal, 30, 30), cadsl.load(spec).run())
    allocation = pixels_of(terminal.screen)[2:32, 34:64]
    assert np.array_equal(allocation != allocation[0, 0], np.tri(30, k=-1))
    assert lines[18] == "allocation (right):   ■ a   ■ b"


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "dumb"}, {"LC_ALL": "C"}])
def test_a_limited_terminal_gets_a_few_plain_frames(env):
    with Terminal.cadsl(*LIFE, "--size", "100x10", "--steps", 1000, **env) as terminal:
        assert terminal.finish()[0] == 0
    assert terminal.written.isascii()
    assert b"\x1b" not in terminal.written
    assert terminal.written.count(b"scaled 1:1.25") == 6


def test_symbols_are_respelled_without_utf8():
    command = [sys.executable, "-m", "cadsl", "show", "B3/S23"]
    done = subprocess.run(command, env=environment(LC_ALL="C"), capture_output=True, check=True)
    assert done.stdout.isascii()
    assert b"Neighborhood -> outcome" in done.stdout
    assert b"?" not in done.stdout


def test_only_long_work_gets_a_progress_bar_and_it_leaves_no_trace():
    script = """if True:
        import sys
        from cadsl.render.terminal import progress
        progress.DELAY = 60
        with progress.show_progress("Brief", 10):
            pass
        assert "rich" not in sys.modules
        progress.DELAY = 0
        with progress.show_progress("Outer"), progress.show_progress("[red]Long", 10) as bar:
            with progress.show_progress("Inner", 5):
                bar.advance(4)
                sys.stdin.read(1)
    """
    with Terminal("-c", script) as terminal:
        while b"40%" not in terminal.written:
            assert terminal.read(), terminal.written
        terminal.press("\x04")
        status, lines = terminal.finish()
    assert (status, any(lines)) == (0, False)
    assert b"[red]Long" in terminal.written
    assert not re.search(b"Brief|Inner", terminal.written)
