"""What a command's one argument stands for: frames, a file with an automaton, or a rule."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeGuard, Unpack

from cadsl.api.inputs.loading import open_setup
from cadsl.api.inputs.options import (
    FrameOptions,
    FrameSource,
    Overrides,
    drop_unset,
    format_flag,
    select_options,
)
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.formats.frames import is_frames_source
from cadsl.model.errors import CadslError

Subject = HasSetup | Setup | str | Path | int | None
"""An automaton, the file of one, a rule, or nothing if the option `rule` stands alone."""

_FILE_NAME = re.compile(r"[^\"']*\.(?!rule\b)[a-z]\w*(:.*)?", re.IGNORECASE)


def is_data(subject: Subject | FrameSource) -> TypeGuard[FrameSource]:
    """Whether the subject is frames: an array, or the name of a file or folder of them."""
    if isinstance(subject, str | Path):
        return not _is_rule(subject) and is_frames_source(subject)
    return not (subject is None or isinstance(subject, HasSetup | Setup | int))


def select_data_options(options: Overrides, also: Collection[str] = ()) -> FrameOptions:
    """The options that say how to read frames. Any other, unless `also` has it, is refused."""
    selected = select_options(options, FrameOptions)
    for name in drop_unset(options):
        if name not in (*selected, *also):
            raise CadslError(
                f"{format_flag(name)} is for an automaton, and these are frames; "
                "to run from one of them, give it as --init"
            )
    return selected


def open_subject(subject: Subject | FrameSource, **options: Unpack[Overrides]) -> Setup:
    """The setup of an automaton, a file or a rule, with the options applied."""
    if isinstance(subject, HasSetup):
        subject = subject.setup
    if isinstance(subject, Setup):
        return apply_overrides(subject, **options)
    if not isinstance(subject, str | os.PathLike | int | None):
        raise CadslError(f"expected an automaton, its file or a rule, not {type(subject).__name__}")
    rule, params = options.pop("rule", None), options.pop("set", None)
    if rule is None and (isinstance(subject, int) or _is_rule(subject)):
        subject, rule = None, str(subject)
    path = None if subject is None else Path(str(subject))
    text = None if rule is None else str(rule)
    rules_dir, layers = options.pop("rules_dir", None), options.pop("layers", None)
    setup = open_setup(path, text, params, rules_dir, options.get("size"), layers)
    return apply_overrides(setup, **options)


def _is_rule(subject: object) -> bool:
    """Whether a text names no file. A `.rule` that is not at its path is a rule to search for."""
    if not isinstance(subject, str) or _FILE_NAME.fullmatch(subject):
        return False
    # Path.exists would fail on a code that is too long for a file name.
    return not os.path.exists(subject)  # noqa: PTH110
