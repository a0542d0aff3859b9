"""A literate language for cellular automata: run them, discover their rules, compile them to CNNs.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cadsl.version import __version__ as __version__

if TYPE_CHECKING:
    from cadsl.api.analyze import analyze as analyze
    from cadsl.api.automaton import CellularAutomaton as CellularAutomaton
    from cadsl.api.automaton import load as load
    from cadsl.api.automaton import parse as parse
    from cadsl.api.automaton import rule as rule
    from cadsl.api.discover import Discovery as Discovery
    from cadsl.api.discover import discover as discover
    from cadsl.api.rule_batch import RuleBatch as RuleBatch
    from cadsl.api.show import show as show
    from cadsl.api.sweep import sweep as sweep
    from cadsl.api.sweep import sweep_dataset as sweep_dataset
    from cadsl.model.errors import CadslError as CadslError

_HOMES = {
    "CadslError": "model.errors",
    "CellularAutomaton": "api.automaton",
    "Discovery": "api.discover",
    "RuleBatch": "api.rule_batch",
    "analyze": "api.analyze",
    "discover": "api.discover",
    "load": "api.automaton",
    "parse": "api.automaton",
    "rule": "api.automaton",
    "show": "api.show",
    "sweep": "api.sweep",
    "sweep_dataset": "api.sweep",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cadsl' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"cadsl.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
