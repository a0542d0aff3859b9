"""A discovery's report, drawn with Rich."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cadsl.render.document import highlight_code
from cadsl.render.pictures import draw_allocation, draw_frame
from cadsl.render.reports.literate_spec import Report, RuleReport
from cadsl.render.rules.neighborhoods import NeighborhoodPicture
from cadsl.render.rules.tree import TreePicture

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
    for rule in report.rules:
        yield from _draw_rule_parts(report, rule)
    for heading, items in (("Doubts", report.doubts), ("Rivals", report.rivals)):
        if items:
            yield from _draw_section(heading, _draw_bullets(items))


def _draw_rule_parts(report: Report, rule: RuleReport) -> Iterator[RenderableType]:
    suffix = f" of {rule.title}" if report.rules[1:] else ""
    if rule.conditions and not suffix:
        lines = [Text.assemble(text, (f"   from {name}", "dim")) for text, name in rule.conditions]
        yield from _draw_section("Conditions", Text("\n").join(lines))
    if rule.tree.children or not suffix:
        yield from _draw_section(f"Decision tree{suffix}", TreePicture(rule.tree, report.states))
    if rule.unseen:
        assumed = highlight_code("\n".join(rule.unseen))
        yield from _draw_section(f"Unseen cases{suffix}, and what is assumed", assumed)


def _draw_section(heading: str, body: RenderableType) -> Iterator[RenderableType]:
    yield Text(f"\n{heading}", "bold")
    yield body


def _draw_bullets(items: Sequence[str]) -> Table:
    bullets = Table.grid(padding=(0, 1))
    for item in items:
        bullets.add_row("-", Text(item))
    return bullets
