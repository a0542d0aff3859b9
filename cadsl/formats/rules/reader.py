"""Reading a rule in any notation: a code, a rule string or the name of a Golly file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cadsl.formats.rules.golly.rule_file import read_rule_file
from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.larger_than_life import read_larger_than_life
from cadsl.formats.rules.strings.lifelike import (
    read_birth_and_survival,
    read_drawing_rule,
    read_map,
)
from cadsl.formats.rules.topology import read_topology, split_suffix
from cadsl.formats.rules.wolfram_codes import FAMILIES, read_code
from cadsl.formats.text import quote
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.neighborhood import Neighborhood

GOLLY_DEFAULT = "B3/S23"
"""The rule of a pattern file that names none, or that says `Life`."""

_STRING_READERS = (read_larger_than_life, read_birth_and_survival, read_drawing_rule, read_map)
_BUILT_INTO_GOLLY = ("jvn29", "nobili32", "hutton32")


def read_rule(
    text: str,
    *,
    states: int | None = None,
    dims: int | None = None,
    neighborhood: Neighborhood | None = None,
    folders: Sequence[Path] = (),
) -> ImportedRule:
    """The rule for whatever may follow `rule name =`, with quotes and `import` optional.

    `states`, `dims` and `neighborhood` fill in what a code leaves open; other notations say all
    that themselves. A `.rule` file is sought in `folders` or, given none, in the current folder.
    """
    text = re.sub(r"""^import(\s+|(?=["']))""", "", text.strip())
    name, suffix = split_suffix(text.strip("\"'").strip())
    grid = read_topology(suffix)
    imported = (
        read_code(name, states, grid.dims if grid else dims, neighborhood)
        or _read_string(name)
        or read_rule_file(_find_file(name, folders or [Path()]), dims)
    )
    if grid and imported.dims != grid.dims:
        raise CadslError(f"a {imported.dims}-D rule cannot take the 2-D topology `:{suffix}`")
    return replace(imported, grid=grid)


def _read_string(name: str) -> ImportedRule | None:
    if name.lower().endswith(".rule"):
        return None
    text = GOLLY_DEFAULT if name.lower() == "life" else "".join(name.split())
    for reader in _STRING_READERS:
        if imported := reader(text):
            return replace(imported, rule=replace(imported.rule, notation=f'"{text}"'))
    return None


def _find_file(name: str, folders: Sequence[Path]) -> Path:
    is_file_name = name.lower().endswith(".rule")
    if not is_file_name and not re.fullmatch(r"[A-Za-z][\w+-]*|[0-9]+[A-Za-z][\w+-]*", name):
        raise CadslError(_describe_unknown_notation(name))
    file = name if is_file_name else f"{name}.rule"
    for folder in folders:
        if _is_file(folder / file):
            return folder / file
    if name.lower() in _BUILT_INTO_GOLLY:
        raise CadslError(f"`{name}` is built into Golly's JvN algorithm, which cadsl lacks")
    nearby = [path.name for folder in folders for path in folder.glob("*.rule")]
    hint = (
        suggest_spelling(file[:100], nearby) or "; give the folder that holds it with --rules-dir"
    )
    searched = " or ".join(dict.fromkeys(str(folder.absolute()) for folder in folders))
    missing = f"there is no {quote(file, 100)} in {searched}{hint}"
    raise CadslError(missing if is_file_name else f"{quote(name)} is no rule string, and {missing}")


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name is too long, or the folder is closed to us.
        return False


def _describe_unknown_notation(name: str) -> str:
    if number := re.fullmatch(r"(?i:rule\s*)?([0-9]{1,40})", name):
        return f"a code names its family: write `wolfram {number[1]}` or `totalistic {number[1]}`"
    hint = suggest_spelling(name[:40].partition(" ")[0], FAMILIES)
    examples = "; rules look like `B3/S23`, `345/2/4`, `wolfram 110` or `WireWorld.rule`"
    return f"{quote(name)} is no rule that cadsl knows{hint or examples}"
