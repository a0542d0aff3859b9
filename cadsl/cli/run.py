"""`cadsl run`."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option

from cadsl.cli import options
from cadsl.cli.watch import Watcher

if TYPE_CHECKING:
    from cadsl.api.inputs.setup import Setup
    from cadsl.api.outputs.started_run import StartedRun


class RunCommand(options.StrictCommand):
    """Lets `--samples` stand without a number, for a batch as large as `--init` has."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:  # type: ignore[override]
        following = [*args[1:], ""]
        bare = [
            arg == "--samples" and not after.lstrip("-").isdecimal()
            for arg, after in zip(args, following, strict=False)
        ]
        return super().parse_args(
            ctx, ["--samples=all" if b else arg for arg, b in zip(args, bare, strict=True)]
        )


@options.share(
    *options.AUTOMATON, *options.START, *options.FRAMES, "previous", "steps", "every", "show"
)
def run(
    spec: options.SpecArgument = None,
    samples: Annotated[
        str | None, Option(metavar="[S]", help="Run a batch; with no number, the one in --init.")
    ] = None,
    backend: options.BackendOption = "auto",
    final: Annotated[bool, Option("--final", help="Give only the last frame.")] = False,
    until: Annotated[
        str | None,
        Option(metavar="stable", help="End with the first step that changes nothing."),
    ] = None,
    save_state: Annotated[
        Path | None, Option(metavar="FILE", help="Save all that --resume needs.")
    ] = None,
    resume: Annotated[Path | None, Option(metavar="FILE", help="Go on from a saved state.")] = None,
    output: Annotated[
        list[Path] | None,
        options.declare_outputs(
            "Write .npy, .npz, .csv, .txt, .tif, .rle, .mc, .png, .gif, .mp4 or .webm"
        ),
    ] = None,
    scale: Annotated[
        int | None, Option(metavar="N", min=1, help="Pixels to a cell in a picture.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Run again whenever the spec or one of its files is saved.")
    ] = False,
    **shared: Any,
) -> None:
    """Simulate an automaton, and draw it or write its frames.

    Example: cadsl run specs/life.ca --size 100x100 --steps 20 -o data.npy
    """
    rule, params, rules_dir, layers = map(shared.pop, ("rule", "set", "rules_dir", "layers"))
    seed, every, show = map(shared.pop, ("seed", "every", "show"))
    outputs = output or []
    given: dict[str, Any] = shared | {"samples": samples}
    watcher = Watcher([*outputs, save_state])
    wanted = _WantedFrames(save_state, final, every, scale, spec.name if spec else rule or "")

    def run_once() -> None:
        from cadsl.api.inputs.loading import open_setup
        from cadsl.api.outputs.started_run import check_run_outputs
        from cadsl.api.run import begin_run, shorten_run
        from cadsl.render.terminal.progress import show_progress

        with show_progress("Reading"):
            setup = open_setup(spec, rule, params, rules_dir, given["size"], layers)
        watcher.add(setup.inputs)
        if not setup.spec.automaton.rules:
            asked = [*given.values(), final or None, every, until, show, save_state, resume]
            wants_spec = [path.suffix.lower() for path in outputs] in ([], [".ca"], [".md"])
            if wants_spec and all(option is None for option in asked):
                from cadsl.cli.discover import run_task

                return run_task(setup, output=outputs[0] if outputs else None, seed=seed)
            check_run_outputs(setup, resume, save_state, outputs)
            setup = _solve_task(setup)
        with show_progress("Starting"):
            begun = begin_run(setup, backend, resume, show, seed=seed, **given)
        with show_progress("Seeking a step that changes nothing") if until else nullcontext():
            begun = shorten_run(begun, until, every or 1)
        options.tell(begun.setup.notes)
        if watch:
            watcher.add(begun.setup.inputs)
            begun.simulation.on_step = watcher.stop_if_saved
        return wanted.write(begun, outputs) if outputs else wanted.draw(begun)

    if not watch:
        return run_once()
    watcher.add([spec] if spec else [])
    return watcher.repeat(run_once)


def _solve_task(setup: "Setup") -> "Setup":
    """The spec with the rule that its discovery task finds. Any lesser verdict ends the run."""
    from cadsl.api.discovery.search import prepare_search, run_search
    from cadsl.api.solving import adopt_rules
    from cadsl.render.terminal.progress import show_progress

    with show_progress("Discovering"):
        found = run_search(prepare_search(setup, {}))
    options.tell([f"The verdict of the spec's discovery task is `{found.verdict}`."])
    if found.verdict in ("no-rule", "undecided"):
        raise Exit(1)
    return adopt_rules(setup, found.setup_of_rule.spec)


@dataclass(frozen=True)
class _WantedFrames:
    """Which frames of a run are wanted, and where its last state goes."""

    save_state: Path | None
    final: bool
    every: int | None
    scale: int | None
    title: str

    def draw(self, begun: "StartedRun") -> None:
        from cadsl.render.runs.playback import play
        from cadsl.render.shading import Shading

        begun.check_outputs(self.save_state)
        run, shading = begun.simulation, Shading(begun.shown) if begun.shown else None
        play(run, run.automaton, begun.steps, self.every, self.final, self.title, shading)
        begun.save(self.save_state)

    def write(self, begun: "StartedRun", outputs: list[Path]) -> None:
        from cadsl.api.outputs.frames import write_run
        from cadsl.render.runs.view import watch_run

        with watch_run(begun.simulation, begun.simulation.step + begun.steps):
            write_run(begun, outputs, self.final, self.every or 1, self.scale, self.save_state)
        held = begun.shown.name if begun.shown else "the states"
        others = ", ".join(name for name in begun.simulation.layers if name != held)
        if others and all(path.suffix.lower() != ".npz" for path in outputs):
            advice = f"For {others}, add --show LAYER or write .npz."
            options.tell(f"{path} holds {held}. {advice}" for path in outputs)
