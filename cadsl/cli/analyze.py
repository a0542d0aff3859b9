"""`cadsl analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from cadsl.cli import options

SkipOption = Annotated[int, Option(metavar="N", help="Leave out the first N frames.")]
BlockOption = Annotated[
    int | None, Option(metavar="N", help="The side of a block, for the block entropy.")
]
SamplesOption = Annotated[int | None, Option(metavar="S", help="How many samples to run.")]


def analyze(
    subject: Annotated[
        str | None,
        Argument(
            metavar="[SPEC | PATTERN | RULE | DATA]",
            help="What to run, or a file of frames.",
            show_default=False,
        ),
    ] = None,
    rule: options.RuleOption = None,
    init: options.InitOption = None,
    size: options.SizeOption = None,
    boundary: options.BoundaryOption = None,
    steps: options.StepsOption = None,
    samples: SamplesOption = None,
    seed: options.SeedOption = None,
    assignments: options.SetOption = None,
    frame: options.FrameOption = None,
    labels: options.LabelsOption = None,
    allocation: options.AllocationOption = None,
    layers: options.LayerOption = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Only these, such as density,cycle. The default is all."),
    ] = None,
    skip: SkipOption = 0,
    every: options.EveryOption = None,
    block: BlockOption = None,
    axes: options.AxesOption = None,
    missing: options.MissingOption = None,
    outside: options.OutsideOption = None,
    cell_size: options.CellSizeOption = None,
    crop: options.CropOption = None,
    states: options.StatesOption = None,
    headers: options.HeadersOption = None,
    rules_dir: options.RulesDirOption = None,
    backend: options.BackendOption = "auto",
    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv with a row for each step, or a .png, .svg or .pdf of curves; may repeat.",
        ),
    ] = None,
    json: options.JsonOption = False,
) -> None:
    """Measure a run: density, entropies, damage, its cycle, and the rule's traits.

    Example: cadsl analyze 'wolfram 110' --size 200 --steps 400
    """
    from cadsl.api import analyze as analyzing
    from cadsl.render.terminal.console import get_consoles

    analysis = analyzing.analyze(
        subject, rule=rule, skip=skip, every=every, block=block, axes=axes, missing=missing,
        rules_dir=rules_dir, backend=backend, init=init, size=size, boundary=boundary, steps=steps,
        samples=samples, seed=seed, set=options.parse_params(assignments) or None, frame=frame,
        labels=labels, allocation=allocation, cell_size=cell_size, crop=crop, outside=outside,
        states=states,
        headers=headers, measure=measure, output=output, layers=options.parse_layers(layers),
    )  # fmt: skip
    options.tell(analysis.notes)
    if json:
        echo(analysis.to_json())
    else:
        get_consoles().out.print(analysis)
