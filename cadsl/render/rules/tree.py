"""Trees of tests and outcomes."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text
from rich.tree import Tree

from cadsl.model.states import States
from cadsl.render.palette import make_state_palette
from cadsl.render.pictures import make_state_label
from cadsl.render.terminal.console import is_plain

MOST_BRANCHES = 60


@dataclass(frozen=True)
class Branch:
    """A test, what follows if it holds, and further tests beneath it.

    The outcome is a state's value, or words for anything else. The note is an aside.
    """

    test: str
    outcome: int | str | None = None
    note: str = ""
    children: tuple["Branch", ...] = ()


@dataclass(frozen=True)
class TreePicture:
    """A tree, cut short at the depth where it grows past `MOST_BRANCHES`."""

    root: Branch
    states: States

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._build_tree(console)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self._build_tree(console))

    def _build_tree(self, console: Console) -> Tree:
        tree = Tree(self._make_label(self.root, console), guide_style="dim")
        queue, room = [(self.root, tree)], MOST_BRANCHES
        for branch, node in queue:
            shown = branch.children[:room]
            room -= len(shown)
            queue += [(child, node.add(self._make_label(child, console))) for child in shown]
            if hidden := len(branch.children) - len(shown):
                if shown:
                    node.add(Text(f"… {hidden:,} more", "dim"))
                else:
                    node.label = Text.assemble(self._make_label(branch, console), (" …", "dim"))
        return tree

    def _make_label(self, branch: Branch, console: Console) -> Text:
        label = Text(branch.test)
        if branch.outcome is not None:
            label.append(" → " if branch.test else "", "dim")
            label.append(format_outcome(branch.outcome, self.states, console))
        if branch.note:
            label.append(f"   {branch.note}", "dim")
        return label


def format_outcome(outcome: int | str, states: States, console: Console) -> Text:
    """Words as they are, or for a value its state's name, after a swatch if that adds a colour."""
    if isinstance(outcome, str):
        return Text(outcome)
    index = states.index(outcome)
    if is_plain(console) or make_state_palette(states).colors[index] is None:
        return Text(states.name(outcome), "bold")
    return make_state_label(states, index, console)
