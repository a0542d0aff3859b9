"""A discovery's report, drawn with Rich."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cadsl.model.cells.ramp import Ramp
from cadsl.model.layer import Layer
from cadsl.render.document import highlight_code
from cadsl.render.pictures import FramePicture, draw_allocation, draw_frame
from cadsl.render.reports.literate_spec import EFFECTS, EffectReport, Report, RuleReport
from cadsl.render.reports.measures import Sparkline
from cadsl.render.rules.neighborhoods import NeighborhoodPicture
from cadsl.render.rules.tree import TreePicture
from cadsl.render.shading import Shading

_VERDICT_STYLES = {"approximate": "bold yellow", "undecided": "bold yellow", "no-rule": "bold red"}


def draw_report(report: Report) -> Group:
    """The verdict and the spec first, then the evidence, then what remains in doubt."""
    return Group(*_draw_parts(report))


def _draw_parts(report: Report) -> Iterator[RenderableType]:
    style = _VERDICT_STYLES.get(report.verdict, "bold green")
    yield Text.assemble((report.verdict, style), "  ", report.headline)
    yield _draw_bullets(report.facts)
    if report.grid is not None:
        yield from _draw_section(
            "Cells read from the picture", draw_frame(report.grid, report.states)
        )
    if report.code:
        yield from _draw_section("Spec", highlight_code(report.code))
    if report.neighborhood is not None:
        yield from _draw_section(
            "Neighborhood", NeighborhoodPicture(report.neighborhood, report.dims)
        )
    if report.allocation is not None:
        names = [rule.title for rule in report.rules]
        names += ["undetermined"] * int(report.allocation.max() == len(names))
        yield from _draw_section("Allocation", draw_allocation(report.allocation, names))
    yield from _draw_conditions(report.conditions)
    if report.effects:
        yield from _draw_section(EFFECTS, _draw_effects(report.effects))
    if report.excess is not None:
        yield from _draw_section("Errors", _draw_excess(report.excess))
    for rule in report.rules:
        yield from _draw_rule_parts(report, rule)
    for heading, items in (("Doubts", report.doubts), ("Rivals", report.rivals)):
        if items:
            yield from _draw_section(heading, _draw_bullets(items))


def _draw_rule_parts(report: Report, rule: RuleReport) -> Iterator[RenderableType]:
    suffix = f" of {rule.title}" if report.rules[1:] else ""
    if not suffix:
        yield from _draw_conditions(rule.conditions)
    if rule.tree.children or not suffix:
        yield from _draw_section(f"Decision tree{suffix}", TreePicture(rule.tree, report.states))
    if rule.unseen:
        assumed = highlight_code("\n".join(rule.unseen))
        yield from _draw_section(f"Unseen cases{suffix}, and what is assumed", assumed)


def _draw_conditions(conditions: Sequence[tuple[str, str]]) -> Iterator[RenderableType]:
    if conditions:
        lines = [Text.assemble(text, (f"   from {name}", "dim")) for text, name in conditions]
        yield from _draw_section("Conditions", Text("\n").join(lines))


def _draw_effects(effects: Sequence[EffectReport]) -> Table:
    table = Table(
        "change", "as", "goes from", "its chance", "", box=None, pad_edge=False, header_style="dim"
    )
    table.columns[1].overflow = "fold"
    for it in effects:
        words = (it.change, it.predictor, *it.list_ends())
        table.add_row(*map(Text, words), Sparkline(it.chances))
    return table


def _draw_excess(excess: np.ndarray) -> FramePicture:
    """Red where more cells changed than the rule expects, and blue where fewer did."""
    end = float(f"{np.nanmax(np.abs(excess)):.1g}") or 1.0
    shading = Shading(
        Layer("share that changed, less that expected", ramp=Ramp("RdBu_r", (-end, end)))
    )
    levels = np.where(np.isnan(excess), len(shading.states), shading.shade(np.nan_to_num(excess)))
    shading.states = replace(shading.states, outside=-1)
    return FramePicture(levels.astype(np.uint8)[None], shading)


def _draw_section(heading: str, body: RenderableType) -> Iterator[RenderableType]:
    yield Text(f"\n{heading}", "bold")
    yield body


def _draw_bullets(items: Sequence[str]) -> Table:
    bullets = Table.grid(padding=(0, 1))
    for item in items:
        bullets.add_row("-", Text(item))
    return bullets
