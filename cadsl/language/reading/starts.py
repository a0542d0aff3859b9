"""`init` statements, and the patterns that they and `expect frame` spell out."""

import re
from dataclasses import replace
from math import prod
from textwrap import dedent

import numpy as np

from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.formats.patterns.plaintext import GLYPHS, parse_picture
from cadsl.formats.patterns.rle import parse_rle
from cadsl.formats.stored_frames import Frames
from cadsl.language.arrays import make_volumes, select_frame
from cadsl.language.numbers import read_array
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.grids import read_size
from cadsl.language.reading.side_files import read_array_file, read_path
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.core.faults import ROUNDING
from cadsl.model.errors import CadslError
from cadsl.model.neighborhood import make_offset
from cadsl.model.spec import ArrayStart, PatternStart, RandomStart, Start


def read_start(statements: list[Syntax], reader: Expressions) -> Start | None:
    """The start: an array alone, or patterns on a ground that `random` or `all` may fill."""
    patterns: list[Pattern] = []
    ground, population = None, 0
    statements = [one for one in statements if one.children[0].data != "filling"]
    for statement in statements:
        (form,) = statement.children
        with reader.source.blame(form):
            if form.data != "placed":
                if ground:
                    raise CadslError("another `init` fills the whole grid already")
                ground = (_read_random if form.data == "random" else _read_uniform)(form, reader)
            elif not _is_array(form, reader):
                patterns.append(read_placed(form, reader))
                population += patterns[-1].population
                limits.PATTERN_CELLS.check(population)
            elif len(statements) > 1:
                raise CadslError("this `init` fills the whole grid, so there can be no other")
            else:
                cells, reader.source.start_profile = _read_array(form, reader)
                return ArrayStart(FrozenArray(cells))
    laid = PatternStart(tuple(patterns), reader.source.locate(statements[0])) if patterns else None
    return replace(ground, overlay=laid) if ground else laid


def read_placed(placed: Syntax, reader: Expressions) -> Pattern:
    """A pattern, with its corner if the spec gives one."""
    form, suffix = placed.children
    if _is_array(placed, reader):
        first, *others = _read_array(placed, reader)[0]
        if others:
            raise CadslError("one frame belongs here, not a batch")
        return Pattern.of_array(first, corner=make_offset())
    if suffix is not None and suffix.data != "at":
        raise reader.source.error(suffix, f"`{suffix.data}` suits an array, and this is a pattern")
    with reader.source.blame_file_at(form):
        pattern = _read_pattern(form, reader)
    states, dims = reader.scope.states, reader.scope.dims
    if (highest := pattern.indices.array.max(initial=0)) >= len(states.labels):
        raise CadslError(f"this pattern has state {highest}; the states are {states.describe()}")
    if max(pattern.size[dims:], default=1) > 1:
        raise CadslError(f"this pattern has more axes than the {dims}-D grid")
    return replace(pattern, corner=suffix and reader.offset(suffix.children[0]))


def _is_array(placed: Syntax, reader: Expressions) -> bool:
    form = placed.children[0]
    if form.data == "file":
        return not is_pattern_file(read_path(form, reader.source))
    return form.data == "cells"


def _read_pattern(form: Syntax, reader: Expressions) -> Pattern:
    states = reader.scope.states
    if form.data == "single":
        (state,) = form.children
        index = 1 if state is None else states.index(reader.state(state))
        return Pattern.of_array(np.array([index], np.uint8))
    if form.data == "file":
        reader.source.files.append(read_path(form, reader.source))
        return read_pattern(reader.source.files[-1]).pattern
    texts = [unquote(string) for string in form.children]
    if form.data == "rle":
        return _stack_patterns([parse_rle(text.strip(), "the RLE").pattern for text in texts])
    glyphs = {glyph: index for index, glyph in enumerate(states.glyphs) if glyph}
    return _stack_patterns(
        [parse_picture(_read_rows(text, glyphs), glyphs, "the picture") for text in texts]
    )


def _read_rows(picture: str, glyphs: dict[str, int]) -> str:
    """A picture's rows, a line to each. Spaces are cells only if nothing else draws background."""
    if "/" not in glyphs:
        picture = re.sub(" ?/ ?", "\n", picture)
    background = {glyph for glyph, index in (GLYPHS | glyphs).items() if not index} - {" "}
    if " " not in glyphs and background & set(picture):
        picture = picture.replace(" ", "")
    return dedent("\n".join(row.rstrip() for row in picture.split("\n"))).strip("\n")


def _stack_patterns(slices: list[Pattern]) -> Pattern:
    """Flat patterns laid one behind another along z."""
    places = [part.places.array + np.array([0, 0, z]) for z, part in enumerate(slices)]
    indices = np.concatenate([part.indices.array for part in slices])
    width, height, _ = np.max([part.size for part in slices], axis=0)
    return Pattern.of_cells(
        np.concatenate(places), indices, make_offset(width, height, len(slices))
    )


def _read_array(placed: Syntax, reader: Expressions) -> tuple[np.ndarray, RasterProfile | None]:
    """State indices as `[s, z, y, x]`, and their map's profile.

    An extra axis is time or samples, as the spec says.
    """
    form, suffix = placed.children
    states, dims = reader.scope.states, reader.scope.dims
    if form.data == "file":
        stored = read_array_file(form, reader.source, states)
        has_channel = stored.array.ndim > dims + (suffix is not None)
        stored = stored.drop_channel() if has_channel else stored
    else:
        stored = Frames(read_array(unquote(form.children[0])), "the cells")
    is_batch = suffix is not None and suffix.data == "per"
    if suffix is not None and suffix.data == "at":
        raise reader.source.error(suffix, "an array fills the grid, so it takes no `at`")
    if is_batch and suffix.children[0] != "sample":
        raise reader.source.error(suffix, "for a batch of starts write `per sample`")
    if suffix is not None and suffix.data == "frame":
        number = reader.integer(suffix.children[0])
        stored = stored.map_arrays(lambda array: select_frame(array, number, dims))
    stored.check_whole("this array", states)
    array = stored.array
    frames = make_volumes(array, dims)
    if frames.ndim > 4 or (frames.ndim == 4 and len(frames) > 1 and not is_batch):
        raise CadslError(
            f"this array has shape {array.shape}, but the grid is {dims}-D; "
            "add `frame K` to start from frame K, or `per sample` for a batch"
        )
    return states.encode(frames).reshape(-1, *frames.shape[-3:]), stored.profile


def _read_uniform(form: Syntax, reader: Expressions) -> RandomStart:
    chosen = reader.state(form.children[0])
    if chosen == reader.scope.states.outside:
        raise CadslError("a grid cannot be all outside")
    return RandomStart(tuple(float(value == chosen) for value in reader.scope.states.values))


def _read_random(form: Syntax, reader: Expressions) -> RandomStart:
    density, exact, soup = form.children
    start = _read_shares(density, exact, reader)
    if soup is None:
        return start
    extent, at = soup.children
    size, dims = read_size(extent.children, reader), reader.scope.dims
    if len(size) != dims or not all(size):
        raise reader.source.error(extent, f"on a {dims}-D grid, the box has {dims} sides")
    limits.CELLS.check(prod(size))
    box = make_offset(*size, 1, 1)
    return replace(start, box=box, corner=at and reader.offset(at.children[0]))


def _read_shares(density: Syntax | None, exact: Syntax | None, reader: Expressions) -> RandomStart:
    states = reader.scope.states
    if density is None:
        return RandomStart((1 / len(states),) * len(states), exact is not None)
    if density.data == "braces":
        given = _read_densities(density, reader)
    elif len(states) == 2:
        given = {1: density}
    else:
        example = f"{{{states.name(states.values[-1])}: 0.3}}"
        raise CadslError(f"with {len(states)} states, say whose density this is: `{example}`")
    ends = {i: tree.children if tree.data == "range" else [tree] for i, tree in given.items()}
    low, high = (
        _complete_shares({i: end[side] for i, end in ends.items()}, reader) for side in (0, -1)
    )
    return RandomStart(low, exact is not None, None if high == low else high)


def _read_densities(braces: Syntax, reader: Expressions) -> dict[int, Syntax]:
    """The syntax of each density, by state index."""
    states, given = reader.scope.states, {}
    for which, density in (entry.children for entry in braces.children):
        if density is None:
            raise reader.source.error(which, "give each state its density, as in `{tree: 0.3}`")
        for value in reader.states([which]):
            if states.index(value) in given or value == states.outside:
                raise reader.source.error(which, "each state has one density, and outside none")
            given[states.index(value)] = density
    return given


def _complete_shares(given: dict[int, Syntax], reader: Expressions) -> tuple[float, ...]:
    """A density for every state. The first, unless it is given one, has the rest."""
    shares = [0.0] * len(reader.scope.states)
    for index, tree in given.items():
        share = reader.number(tree)
        if not 0 <= share <= 1:
            raise reader.source.error(tree, "a density is a number from 0 to 1")
        shares[index] = float(share)
    total = sum(shares)
    if total > 1 + ROUNDING or (0 in given and total < 1 - ROUNDING):
        raise CadslError(f"these densities add up to {total:g}, not 1")
    if 0 not in given:
        shares[0] = max(0.0, 1 - total)
    return tuple(shares)
