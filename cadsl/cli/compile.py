"""`cadsl compile`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from cadsl.cli import options


@options.share(*options.AUTOMATON, "size")
def compile_(
    spec: options.SpecArgument = None,
    emit: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="tf (a .keras model), savedmodel, npz (bare weights), golly or ca. "
            "The default follows the output's extension, or is tf.",
        ),
    ] = None,
    layout: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="staged (the default), fused (one-hot in the encoder) "
            "or lookup (one-hot in the table; the quickest).",
        ),
    ] = None,
    selector: Annotated[
        str | None,
        Option(
            metavar="local|dense|input",
            help="Keep the allocation in a local or a dense layer, or take it as an input.",
        ),
    ] = None,
    show_step: Annotated[
        bool, Option("--show-step", help="Show what each layer makes of a random frame.")
    ] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="By default, named after the spec."),
    ] = None,
    **shared: Any,
) -> None:
    """Turn the rules into an exact convolutional network, a Golly rule or plain DSL.

    Example: cadsl compile specs/life.ca --emit tf -o life.keras
    """
    from cadsl.api.compile import compile_to
    from cadsl.api.inputs.subject import open_subject
    from cadsl.render.terminal.progress import show_progress

    setup = open_subject(spec, **shared)
    with show_progress("Compiling", total=None):
        compiled = compile_to(
            setup, output, emit=emit, layout=layout, selector=selector, show_step=show_step
        )
    if compiled.path is None:
        return echo(compiled.text, nl=False)
    if compiled.layers:
        from cadsl.render.reports.network import draw_layer_table, draw_step
        from cadsl.render.terminal.console import get_consoles

        out, _ = get_consoles()
        if compiled.step:
            out.print(draw_step(compiled.step))
        out.print(draw_layer_table(compiled.layers))
        near = f", real layers to within {compiled.tolerance:g}" if compiled.tolerance else ""
        echo(f"Equal to the reference back end on {compiled.verified:,} random cells{near}.")
    return echo(f"Wrote {compiled.path}")
