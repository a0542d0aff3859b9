"""Setups from specs, pattern files and bare rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cadsl.api.inputs.alignment import align_layers
from cadsl.api.inputs.frames.reader import list_input_files
from cadsl.api.inputs.layers import load_layers
from cadsl.api.inputs.options import Layers, Params
from cadsl.api.inputs.overrides import (
    apply_overrides,
    find_rule_spec,
    infer_implied_dims,
    read_spec_rule,
)
from cadsl.api.inputs.setup import Setup
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.reader import read_pattern_rule, read_rule
from cadsl.formats.rules.strings.reader import GOLLY_DEFAULT
from cadsl.formats.rules.topology import read_topology, split_suffix
from cadsl.formats.text import read_text
from cadsl.model.automaton import Update
from cadsl.model.errors import CadslError, Location, blame
from cadsl.model.grid import Edge, Grid
from cadsl.model.spec import PatternStart, Spec


def open_setup(
    path: Path | None,
    rule: str | None = None,
    params: Params | None = None,
    rules_dir: str | Path | None = None,
    size: str | int | Sequence[int] | None = None,
    layers: Layers | None = None,
) -> Setup:
    """What a command's SPEC, `--rule`, `--set`, `--layer` and `--rules-dir` stand for together.

    `size` is not applied. Its axes tell the dimensions of a code that does not say.
    """
    folders = _list_folders(path, rules_dir)
    if path is None:
        if rule is None:
            raise CadslError("give a spec, a pattern file or --rule")
        if named := find_rule_spec(rule, folders):
            return open_setup(named, None, params, rules_dir, size, layers)
        imported = read_rule(rule, dims=infer_implied_dims(size), folders=folders)
        setup = _set_up_rule(imported, rule, folders, Edge())
    elif path.suffix.lower() == ".rule":
        text, folders = rule or str(path), _list_folders(None, rules_dir)
        setup = _set_up_rule(read_rule(text, folders=folders), text, folders, Edge())
    elif is_pattern_file(path):
        setup = _load_pattern(path, rule, folders)
    elif path.suffix.lower() in (".npy", ".npz", ".csv", ".png", ".gif", ".tif", ".asc", ".nc"):
        advice = "give it to --init, or to `cadsl discover` for its rule"
        raise CadslError(f"this holds cells, not a spec; {advice}", Location(str(path)))
    elif not path.suffix and not path.exists():
        raise CadslError("there is no such file; a rule goes after --rule", Location(str(path)))
    else:
        return apply_overrides(
            parse_setup(read_text(path), path, params, rules_dir, layers), rule=rule
        )
    return apply_overrides(replace(setup, path=path), set=params, layers=layers)


def _list_folders(path: Path | None, rules_dir: str | Path | None) -> tuple[Path, ...]:
    beside = [path.parent] if path else []
    return (*beside, Path(), *([Path(rules_dir)] if rules_dir else []))


def parse_setup(
    text: str,
    path: Path | None,
    params: Params | None,
    rules_dir: str | Path | None,
    layers: Layers | None = None,
) -> Setup:
    """The setup in the text of a spec. With no `path`, its files are in the current folder."""
    from cadsl.language.reader import parse_spec

    name, folder = (str(path), path.parent) if path else ("<text>", Path())
    reread = partial(
        parse_spec, text, name=name, folder=folder, rules_dir=Path(rules_dir) if rules_dir else None
    )
    loaded = load_layers(layers)
    spec = reread(params=params, layers=loaded.values)
    data = [folder / source for source in spec.task.sources] if spec.task else []
    setup = Setup(
        spec,
        path=path,
        text=text,
        reread=reread,
        params=tuple((params or {}).items()),
        layers=loaded.values,
        folders=_list_folders(path, rules_dir),
        inputs=(
            *([path] if path else []),
            *map(Path, spec.files),
            *list_input_files(data),
            *loaded.files,
        ),
    )
    return align_layers(setup)


def _set_up_rule(imported: ImportedRule, text: str, folders: Sequence[Path], edge: Edge) -> Setup:
    """A rule on its own topology or, if it names none, on a grid with this edge."""
    grid = imported.grid or Grid((0,) * imported.dims, (edge,) * imported.dims)
    automaton = replace(imported.build_automaton(grid), update=imported.update or Update())
    return Setup(Spec(automaton), bare_rule=text, folders=tuple(folders), inputs=imported.files)


def _load_pattern(path: Path, rule: str | None, folders: Sequence[Path]) -> Setup:
    """A pattern under its own rule and topology. Another rule may keep the topology."""
    file, place = read_pattern(path), Location(str(path))
    own = file.rule or GOLLY_DEFAULT
    text = own if rule is None else rule
    if (topology := split_suffix(own)[1]) and not split_suffix(text)[1]:
        text += f":{topology}"
    with blame(None if rule else file.location):
        if split_suffix(text)[0] == split_suffix(own)[0]:
            imported = read_pattern_rule(text, folders, file.embedded, file.generation)
        else:
            imported = _import_for_pattern(rule, text, folders) or read_rule(text, folders=folders)
    setup = _set_up_rule(imported, text, folders, Edge("infinite"))
    file.check_states(len(imported.states))
    placed = file.place_on_grid(is_triangular=imported.odd_rule is not None)
    start = PatternStart((placed if split_suffix(text)[1] == topology else file.pattern,), place)
    return replace(
        setup,
        spec=replace(setup.spec, start=start),
        inputs=(path, *setup.inputs),
        history=({"rule": rule},) if rule else (),
    )


def _import_for_pattern(
    rule: str | None, text: str, folders: Sequence[Path]
) -> ImportedRule | None:
    """The rule of the spec that `rule` names, if it does, on the topology that `text` has."""
    if rule is None or (imported := read_spec_rule(rule, folders)) is None:
        return None
    from cadsl.language.reading.rules.imports import check_layers_declared

    check_layers_declared(imported.rule, {})
    return replace(imported, grid=read_topology(split_suffix(text)[1]))
