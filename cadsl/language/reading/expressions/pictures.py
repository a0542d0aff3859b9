"""Pictures such as `[_ 1 _; 1 0 1; _ 1 _]`: patterns to match, blocks and masks of weights."""

from dataclasses import dataclass

from cadsl.language.reading.expressions.operands import OperandReader
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError
from cadsl.model.expr import Expr, Match, chain
from cadsl.model.neighborhood import Offset, Symmetry, list_images, make_offset

Move = dict[Offset, Offset]
"""Where a symmetry carries each place of a picture."""


@dataclass(frozen=True)
class Picture:
    """Entries by their offset from the middle one or, in a block, from the first."""

    entries: dict[Offset, Syntax]
    is_block: bool
    symmetry: Symmetry
    dims: int

    def moves(self) -> list[Move]:
        """Each way that the symmetry turns the picture about its middle, the identity first."""
        shift = int(self.is_block)
        doubled = [
            make_offset(*(2 * part - shift for part in p[: self.dims])) for p in self.entries
        ]
        return [
            {
                place: make_offset(*((part + shift) // 2 for part in moved[: self.dims]))
                for place, moved in zip(self.entries, image, strict=True)
            }
            for image in list_images(doubled, self.symmetry, self.dims)
        ]


def read_picture(tree: Syntax, dims: int) -> Picture:
    """The entries of a picture, which is a block or has an odd length on every axis."""
    *slices, symmetry = tree.children
    rows = [row for part in slices for row in part.children]
    size = len(rows[0].children), len(slices[0].children), len(slices)
    if any(len(row.children) != size[0] for row in rows):
        raise CadslError("the rows of this picture differ in length")
    if any(len(part.children) != size[1] for part in slices):
        raise CadslError("the slices of this picture differ in height")
    if max(size[dims:], default=1) > 1:
        raise CadslError(f"this picture has more axes than the {dims}-D grid")
    is_block = size[:dims] == (2,) * dims
    if not is_block and not all(side % 2 for side in size):
        raise CadslError(
            f"this picture is {' x '.join(map(str, size[:dims]))}, so it has no middle cell; "
            "make each side odd, or every side 2 for a block"
        )
    left, top, front = ((side - 1) // 2 for side in size)
    entries = {
        (x - left, y - top, z - front): entry
        for z, part in enumerate(slices)
        for y, row in enumerate(part.children)
        for x, entry in enumerate(row.children)
    }
    return Picture(entries, is_block, symmetry.children[0].value if symmetry else "none", dims)


def read_test(tree: Syntax, reader: OperandReader) -> Expr:
    """Whether the cells match a pattern of states."""
    picture = read_picture(tree, reader.scope.dims)
    wanted = {p: reader.states([e]) for p, e in picture.entries.items() if e.data != "any"}
    if not picture.is_block:
        return Match(tuple(wanted.items()), picture.symmetry)
    return chain("or", dict.fromkeys(move_match(wanted, move) for move in picture.moves()))


def move_match(wanted: dict[Offset, tuple[int, ...]], move: Move) -> Match:
    """The test that one image of a pattern makes. Images that ask the same are equal."""
    return Match(tuple(sorted((move[place], values) for place, values in wanted.items())))
