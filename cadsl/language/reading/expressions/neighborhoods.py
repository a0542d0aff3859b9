"""From the syntax of a neighborhood to the IR."""

from dataclasses import replace
from itertools import product
from math import prod

from cadsl.formats.rules.wolfram_codes import SHAPES as _NAMED_IN_CODES
from cadsl.formats.text import quote
from cadsl.language.reading.expressions.operands import OperandReader
from cadsl.language.reading.expressions.pictures import read_picture
from cadsl.language.syntax.source import Syntax
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.layered.unfolding import weigh_cells
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, Shape, Weight, make_offset

SHAPES: dict[str, Shape] = {**_NAMED_IN_CODES, "disc": "disc", "radius": "box"}
DEFAULT = ""
"""The name of the neighborhood that `count` and `sum` use unless they are given another."""


def read_region(tree: Syntax | None, reader: OperandReader) -> Neighborhood:
    """A shape, a name, a list of offsets or a picture of weights; for None, the default."""
    if tree is None:
        return reader.scope.neighborhoods.get(DEFAULT) or reader.scope.make_default_neighborhood()
    with reader.source.blame(tree):
        if tree.data == "shape":
            return _read_shape(tree, reader)
        weights = _read_offsets(tree, reader) if tree.data == "braces" else _read_mask(tree, reader)
        if not any(weights.values()):
            raise CadslError("this neighborhood has no cells")
        limits.MAGNITUDE.check(sum(map(abs, weights.values())))
        return Neighborhood.of(weights)


def declare_neighborhood(statement: Syntax, reader: OperandReader) -> None:
    """Make a `neighborhood` statement's cells known by their name, or as the default."""
    name, region, formula = statement.children
    known, key = reader.scope.neighborhoods, str(name or DEFAULT)
    if key in known or key in SHAPES:
        taken = f"the name {quote(key)} is taken" if key else "there is a default already"
        raise CadslError(f"{taken}; write `neighborhood OTHER_NAME = …`")
    known[key] = read_region(region, reader)
    if formula is not None:
        with reader.source.blame(formula):
            reader.scope.spend_on_neighbors(known[key].size)
            known[key] = weigh_cells(known[key], reader.whole(formula), reader.scope.states)


def _read_shape(tree: Syntax, reader: OperandReader) -> Neighborhood:
    name, radius, added = tree.children
    named, dims = reader.scope.neighborhoods, reader.scope.dims
    if added not in (None, "self"):
        raise reader.source.error(added, "to take in the centre, write `with self`")
    if name in named and radius is None:
        shape = named[name]
    elif name in SHAPES:
        if name == "hex" and dims != 2:
            raise CadslError(f"`hex` is 2-D, but the grid is {dims}-D")
        reach = 1 if radius is None else reader.integer(radius)
        if reach < 0:
            raise CadslError(f"a radius cannot be {reach}")
        shape = Neighborhood(SHAPES[name], dims, reach)
    elif name in named:
        raise CadslError(f"{quote(name)} takes no radius")
    else:
        known = [*SHAPES, *filter(None, named)]
        hint = (
            suggest_spelling("von_neumann" if name.lower() == "von" else name, known)
            or f"; use {', '.join(known)} or a list of offsets"
        )
        raise CadslError(f"no neighborhood {quote(name)}{hint}")
    if not added:
        return shape
    if shape.shape == "cells":
        return Neighborhood.of({CENTRE: 1} | shape.weights)
    return replace(shape, centre=True)


def _read_offsets(tree: Syntax, reader: OperandReader) -> dict[Offset, Weight]:
    weights: dict[Offset, Weight] = {}
    for entry in tree.children:
        where, weight = entry.children
        parts = reader.on_axes(where, where.children if where.data == "tuple" else [where])
        ranges = [reader.integers(part) for part in parts]
        limits.RADIUS.check(max(abs(end) for span in ranges for end in (span[0], span[-1])))
        reader.scope.spend_on_neighbors(prod(map(len, ranges)))
        added = {make_offset(*place): None for place in product(*ranges)}
        if twice := next((place for place in added if place in weights), None):
            shown = ", ".join(map(str, twice[: len(parts)]))
            message = f"({shown}) is listed twice; to count it double, write `({shown}): 2`"
            raise reader.source.error(where, message)
        weights |= dict.fromkeys(added, 1 if weight is None else reader.number(weight))
    return weights


def _read_mask(tree: Syntax, reader: OperandReader) -> dict[Offset, Weight]:
    picture = read_picture(tree, reader.scope.dims)
    if picture.symmetry != "none":
        raise CadslError("a neighborhood takes no symmetry; write out all its weights")
    return {p: reader.number(e) for p, e in picture.entries.items() if e.data != "any"}
