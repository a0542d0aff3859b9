"""Rules that a spec gives by a code, a rule string or the name of a Golly file or a spec."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.reader import read_rule
from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.formats.text import quote
from cadsl.language.reading.expressions.neighborhoods import DEFAULT
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.rules.imports import check_layers_declared, find_spec_file
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.neighborhood import CENTRE, Neighborhood
from cadsl.model.rule import Rule


class Notations:
    """Reads notations through `cadsl.formats`, and each rule file only once."""

    def __init__(
        self,
        reader: Expressions,
        folders: Sequence[Path],
        import_spec: Callable[[Path], ImportedRule],
    ) -> None:
        self._import_spec = import_spec
        self._reader = reader
        self._folders = folders
        self._read: dict[str, ImportedRule] = {}

    def read(self, notation: Syntax, states: int | None, dims: int | None) -> ImportedRule:
        """The rule over the states 0, 1, 2, …. A code follows the declared neighborhood."""
        source = self._reader.source
        with source.blame_file_at(notation):
            text = self._text(notation)
            if text in self._read:
                return self._read[text]
            around = self._reader.scope.neighborhoods.get(DEFAULT)
            if path := find_spec_file(text, self._folders):
                imported = self._import_spec(path)
            else:
                imported = read_rule(
                    text, states=states, dims=dims, neighborhood=around, folders=self._folders
                )
        if imported.path:
            source.files += [imported.path, *imported.side_files]
            self._read[text] = imported
        return imported

    def rule(self, notation: Syntax) -> Rule:
        """The rule over the spec's own states, with its clauses placed at the notation."""
        scope, source = self._reader.scope, self._reader.source
        with source.blame(notation):
            imported = self.read(notation, len(scope.states), scope.dims)
            rule = imported.fit_to(scope.states, scope.dims)
            check_layers_declared(rule, scope.layers)
        place = source.locate(notation)
        return replace(rule, clauses=tuple(replace(c, location=place) for c in rule.clauses))

    def check_neighborhood(self, notation: Syntax) -> None:
        """Refuse a rule that pays no heed to the neighborhood that the spec declares."""
        scope = self._reader.scope
        declared = scope.neighborhoods.get(DEFAULT)
        if declared and not has_cells(self.read(notation, len(scope.states), scope.dims), declared):
            raise self._reader.source.error(
                notation,
                "this rule has its own neighborhood, which is not the one that the spec declares; "
                "drop the `neighborhood` line, or write the rule as clauses",
            )

    def _text(self, notation: Syntax) -> str:
        first, *arguments = notation.children
        if notation.data != "code":
            return unquote(first)
        if first not in FAMILIES:
            hint = suggest_spelling(first, [*FAMILIES, "import"])
            forms = '; write `wolfram 30`, `totalistic 777`, "B3/S23" or `import "FILE.rule"`'
            raise CadslError(f"{quote(first)} is no family of codes{hint or forms}")
        words = [first.value]
        for argument in arguments:
            takes_number = words[-1] in (first, "radius", "states")
            if takes_number or argument.data != "name":
                words.append(str(self._reader.integer(argument)))
            else:
                words.append(argument.children[0])
        return " ".join(words)


def has_cells(imported: ImportedRule, declared: Neighborhood) -> bool:
    """Whether a rule's own neighborhood is the declared one, the centre and weights aside."""
    own = imported.neighborhood
    if own.shape == declared.shape != "cells":
        return own.radius == declared.radius
    return own.reach == declared.reach and {CENTRE, *own.weights} == {CENTRE, *declared.weights}
