"""`cadsl show`."""

from typing import Annotated

from typer import Argument, Option

from cadsl.cli import options


def show(
    subject: Annotated[
        str | None,
        Argument(
            metavar="[SPEC | PATTERN | RULE | DATA]",
            help="A .ca spec, a pattern, a rule such as B3/S23, or a file of frames.",
            show_default=False,
        ),
    ] = None,
    cell: Annotated[
        str | None, Option(metavar="X,Y", help="Explain what the rule does to this cell.")
    ] = None,
    step: Annotated[
        int | None,
        Option(metavar="T", min=0, help="The frame to explain the cell in, or to draw."),
    ] = None,
    show: options.ShowOption = None,
    axes: options.AxesOption = None,
    missing: options.MissingOption = None,
    outside: options.OutsideOption = None,
    cell_size: options.CellSizeOption = None,
    crop: options.CropOption = None,
    states: options.StatesOption = None,
    headers: options.HeadersOption = None,
    rule: options.RuleOption = None,
    init: options.InitOption = None,
    frame: options.FrameOption = None,
    labels: options.LabelsOption = None,
    allocation: options.AllocationOption = None,
    layers: options.LayerOption = None,
    size: options.SizeOption = None,
    boundary: options.BoundaryOption = None,
    seed: options.SeedOption = None,
    assignments: options.SetOption = None,
    rules_dir: options.RulesDirOption = None,
) -> None:
    """Draw a spec, a rule or a file of frames, or explain one cell.

    Example: cadsl show specs/life.ca --cell 10,4 --step 3
    """
    from cadsl.api import show as showing

    showing.show(
        subject, cell=cell, step=step, show=show, axes=axes, rule=rule, rules_dir=rules_dir,
        init=init, frame=frame, labels=labels, size=size, boundary=boundary, seed=seed,
        allocation=allocation, set=options.parse_params(assignments) or None,
        missing=missing, cell_size=cell_size, crop=crop, outside=outside, headers=headers,
        states=states,
        layers=options.parse_layers(layers),
    )  # fmt: skip
