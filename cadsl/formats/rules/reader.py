"""Reading a rule in any notation: a code, a rule string or the name of a Golly file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cadsl.formats.rules.golly.b0 import LITERAL, emulate_b0
from cadsl.formats.rules.golly.rule_file import RuleText, parse_rule_text, read_rule_file
from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.reader import read_rule_string
from cadsl.formats.rules.topology import read_topology, split_suffix
from cadsl.formats.rules.wolfram_codes import FAMILIES, read_code
from cadsl.formats.text import quote
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.neighborhood import Neighborhood

_LACKING = {
    r"jvn29|nobili32|hutton32": "is built into Golly's JvN algorithm, which cadsl lacks",
    r"3d[0-9.,]*/.*": "is a rule of Golly's 3D.lua, whose notation cadsl lacks",
    r"mcell .*": "is a game of MCell's that cadsl lacks; it has Life, Generations and LtL",
    r"m[sd,]*[0-9]+([,;][0-9]+){15}": "is in LifeViewer's Margolus notation, which cadsl lacks",
    r"2pca4,.*": "is in LifeViewer's notation for partitioned automata, which cadsl lacks",
    r"b?[0-9xyz]*/s?[0-9xyz]*(/c?[0-9]+)?(l[a-z]?|ht)": (
        "is in LifeViewer's notation for triangles and tripods; write it as HROT, with NL or N3"
    ),
    r".+\|.+": "alternates two rules, which takes a spec with `allocate` by `t`",
    r"cadsl-[\w+-]*": "stands for a rule that RLE cannot hold; run its spec with this as --init",
}
"""Rules that other programs know and cadsl does not read, and what to say of each."""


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
    imported = read_code(name, states, grid.dims if grid else dims, neighborhood) or _read_named(
        name, dims, folders or [Path()]
    )
    if grid and imported.dims != grid.dims:
        raise CadslError(f"a {imported.dims}-D rule cannot take the 2-D topology `:{suffix}`")
    return replace(imported, grid=grid)


def read_pattern_rule(
    text: str, folders: Sequence[Path] = (), embedded: RuleText | None = None, generation: int = 0
) -> ImportedRule:
    """The rule that a pattern's header names, as Golly means it there.

    The pattern's own `@RULE` comes before any other, and a B0 string is of cells that are swapped.
    """
    name, suffix = split_suffix(text)
    if embedded and embedded.name == name:
        return replace(parse_rule_text(embedded), grid=read_topology(suffix))
    try:
        imported = read_rule(text.removeprefix(LITERAL), folders=folders)
    except CadslError as error:
        if embedded and error.location is None:
            raise CadslError(f"{error.message}; its own @RULE is {quote(embedded.name)}") from None
        raise
    if name.startswith(LITERAL) or imported.path or name.partition(" ")[0] in FAMILIES:
        return imported
    return emulate_b0(imported, name, generation)


def _read_named(name: str, dims: int | None, folders: Sequence[Path]) -> ImportedRule:
    """A rule string or else a file, which as in Golly may have the name of a faulty string."""
    try:
        imported = None if name.lower().endswith(".rule") else read_rule_string(name)
    except CadslError:
        if not _find_file(name, folders):
            raise
        imported = None
    if imported:
        return imported
    if path := _find_file(name, folders):
        return read_rule_file(path, dims)
    raise CadslError(_describe_missing_rule(name, folders))


def _name_file(name: str) -> str | None:
    if name.lower().endswith(".rule"):
        return name
    return f"{name}.rule" if re.fullmatch(r"[0-9]*+[A-Za-z_][\w.+-]*", name) else None


def _find_file(name: str, folders: Sequence[Path]) -> Path | None:
    file = _name_file(name)
    return next((folder / file for folder in folders if file and _is_file(folder / file)), None)


def _describe_missing_rule(name: str, folders: Sequence[Path]) -> str:
    for notation, refusal in _LACKING.items():
        if re.fullmatch(notation, name, re.IGNORECASE):
            return f"{quote(name)} {refusal}"
    file = _name_file(name)
    if file is None:
        return _describe_unknown_notation(name)
    nearby = [path.name for folder in folders for path in folder.glob("*.rule")]
    hint = (
        suggest_spelling(file[:100], nearby) or "; give the folder that holds it with --rules-dir"
    )
    searched = " or ".join(dict.fromkeys(str(folder.absolute()) for folder in folders))
    missing = f"there is no {quote(file, 100)} in {searched}{hint}"
    return missing if file == name else f"{quote(name)} is no rule string, and {missing}"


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
