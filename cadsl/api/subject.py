"""What a command's one argument stands for: frames, a file with an automaton, or a rule."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from cadsl.api.automaton import CellularAutomaton
from cadsl.api.loading import open_automaton
from cadsl.formats.frames import is_frames_source
from cadsl.model.errors import CadslError

DATA_OPTIONS = ("axes", "missing", "labels", "cell_size", "crop")

_FILE_NAME = re.compile(r"[^\"']*\.(?!rule\b)[a-z]\w*(:.*)?", re.IGNORECASE)


def is_data(subject: Any) -> bool:
    """Whether the subject is frames: an array, or the name of a file or folder of them."""
    if isinstance(subject, str | Path):
        return not _is_rule(subject) and is_frames_source(subject)
    return not (subject is None or isinstance(subject, CellularAutomaton | int))


def select_data_options(options: Mapping[str, Any], also: Collection[str] = ()) -> dict[str, Any]:
    """The options that say how to read frames. Any other, unless `also` has it, is refused."""
    for name, value in options.items():
        if value is not None and name not in (*DATA_OPTIONS, *also):
            raise CadslError(
                f"--{name.replace('_', '-')} is for an automaton, and these are frames; "
                "to run from one of them, give it as --init"
            )
    return {name: options.get(name) for name in DATA_OPTIONS}


def open_subject(
    subject: Any,
    *,
    rule: str | None = None,
    rules_dir: str | Path | None = None,
    axes: str | None = None,
    missing: float | None = None,
    **options: Any,
) -> CellularAutomaton:
    """An automaton, or that of a file or a rule, with the options of its `replace` applied."""
    if axes is not None or missing is not None:
        raise CadslError("--axes and --missing describe frames, and this is an automaton")
    if isinstance(subject, CellularAutomaton):
        return subject.replace(rule=rule, rules_dir=rules_dir, **options)
    if rule is None and (isinstance(subject, int) or _is_rule(subject)):
        subject, rule = None, str(subject)
    path, params = None if subject is None else Path(subject), options.pop("set", None)
    return open_automaton(path, rule, params, rules_dir, options.get("size")).replace(**options)


def _is_rule(subject: Any) -> bool:
    """Whether a text names no file. A `.rule` that is not at its path is a rule to search for."""
    if not isinstance(subject, str) or _FILE_NAME.fullmatch(subject):
        return False
    # Path.exists would fail on a code that is too long for a file name.
    return not os.path.exists(subject)  # noqa: PTH110
