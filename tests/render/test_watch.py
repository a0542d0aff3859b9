"""`cadsl run --watch`, in a terminal and into a file."""

import signal
import subprocess
import sys

import numpy as np

from tests.command import cadsl_command
from tests.render.terminals import Terminal

SPEC = 'grid 8 x 8\nrule r = "{}"\ninit from "start.txt"\nsteps {}\n'


def test_each_save_runs_again_and_errors_are_only_shown(folder):
    spec, start = folder / "it.ca", folder / "start.txt"
    spec.write_text(SPEC.format("B/S012345678", 1))
    line = [sys.executable, "-m", "cadsl", "run", "it.ca", "--watch", "--final", "-o", "out.npy"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:

        def read_round():
            said = ""
            while "Watching" not in (more := process.stderr.readline()):
                assert more, said
                said += more
            return said

        try:
            assert "no such file" in read_round()
            start.write_text("10\n00\n")
            assert (read_round(), np.load("out.npy").sum()) == ("", 1)
            start.write_text("10\n11\n")
            assert (read_round(), np.load("out.npy").sum()) == ("", 3)
            spec.write_text("rule r { 0 -> }")
            assert "error: it.ca:1" in read_round()
            spec.write_text(SPEC.format("B/S", 1))
            assert (read_round(), np.load("out.npy").sum()) == ("", 0)
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()


def test_a_save_ends_an_animation_even_while_it_is_paused(folder):
    (folder / "start.txt").write_text("10\n11\n")
    (folder / "it.ca").write_text(SPEC.format("B3/S23", 70_000))
    with Terminal.cadsl("run", "it.ca", "--watch") as terminal:
        terminal.wait_for("of 70,000")
        terminal.press(" ")
        terminal.wait_for("paused")
        (folder / "it.ca").write_text(SPEC.format("B3/S23", 80_000))
        assert not any("paused" in line for line in terminal.wait_for("of 80,000"))


def test_a_bare_rule_has_nothing_to_watch():
    assert "needs a file" in cadsl_command("run --rule B3/S23 --steps 0 --watch").err
