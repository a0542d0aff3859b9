"""What follows a clause's arrow: new states, their chances, and new values for layers."""

from dataclasses import dataclass

from cadsl.formats.text import quote
from cadsl.language.arithmetic import describe_quotient
from cadsl.language.reading.expressions.pictures import Move, Picture, read_picture
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.syntax.common_mistakes import CLAUSE
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import OTHER, SELF, Cell, Const, Expr, Joint, Param, State, strip_names
from cadsl.model.rule import Assignment, Block, Chance, Outcome, Partner, list_block_cells

SWAP = Joint((OTHER, SELF))


def has_block_outcome(results: Syntax) -> bool:
    """Whether a picture follows the arrow, alone or with its probability."""
    first = results.children[0]
    outcomes = (
        [entry.children[0] for entry in first.children] if first.data == "braces" else [first]
    )
    return any(outcome.data == "picture" for outcome in outcomes)


def _is_sole_state(outcome: Expr, states: tuple[int, ...] | None) -> bool:
    """Whether an outcome is the one state in a list, by name or by number."""
    outcome = strip_names(outcome)
    return isinstance(outcome, State | Const | Param) and states == (outcome.value,)


@dataclass(frozen=True)
class Outcomes:
    """Reads the right side of one clause. `turn` is the image of its pattern, if it has one."""

    reader: Expressions
    sources: tuple[int, ...] | None = None
    partner: Partner | None = None
    turn: Move | None = None

    def read(self, results: Syntax) -> tuple[Outcome, tuple[Assignment, ...]]:
        """The outcome, which is no change if only layers are assigned, and the assignments."""
        parts, source = list(results.children), self.reader.source
        outcome: Outcome = Joint((SELF, OTHER)) if self.partner else SELF
        if parts[0].data != "assignment":
            with source.blame(parts[0]):
                outcome = self._read_outcome(parts.pop(0))
        assignments: dict[tuple[str, bool], Assignment] = {}
        for part in parts:
            with source.blame(part):
                if part.data != "assignment":
                    raise CadslError(f"only `LAYER = VALUE` follows a comma here; {CLAUSE}")
                new = self._read_assignment(*part.children)
                if assignments.setdefault((new.layer, new.to_other), new) is not new:
                    raise CadslError(f"this clause assigns {quote(new.layer)} twice")
        return outcome, tuple(assignments.values())

    def _read_outcome(self, tree: Syntax) -> Outcome:
        if tree.data != "braces":
            new = self._read_cells(tree)
            return Block(new.cells) if tree.data == "picture" and isinstance(new, Joint) else new
        if not tree.children or any(entry.children[1] is None for entry in tree.children):
            raise CadslError("give each outcome its probability, as in `{fire: 0.3}`")
        pairs = [entry.children for entry in tree.children]
        if len({new.data == "picture" for new, _ in pairs}) > 1:
            raise CadslError("if one of these outcomes is a block, all must be")
        chances = ((self._read_cells(s), self.reader.read_in_rule(p).chance) for s, p in pairs)
        return Chance(tuple(chances))

    def _read_cells(self, tree: Syntax) -> Expr:
        """A new state or, for a move or a block, one for each cell."""
        is_swap = tree.children == ["swap"] and "swap" not in self.reader.scope.names
        if (is_swap or tree.data == "pair") != bool(self.partner):
            raise CadslError(
                "a move reads `A to B -> swap` or `A to B -> C to D`, with `to` before the arrow"
            )
        if tree.data == "picture":
            return self._read_block(read_picture(tree, self.reader.scope.dims))
        if self.partner is None:
            return self._read_state(tree)
        if is_swap:
            return SWAP
        own, other = map(self._read_state, tree.children)
        stays, goes = _is_sole_state(own, self.sources), _is_sole_state(other, self.sources)
        comes, is_met = (
            _is_sole_state(own, self.partner.states),
            _is_sole_state(other, self.partner.states),
        )
        # A state that leaves one cell and turns up in the other is a particle that moves.
        return Joint(
            (
                OTHER if comes and not is_met and other is not OTHER else own,
                SELF if goes and not stays and own is not SELF else other,
            )
        )

    def _read_block(self, picture: Picture) -> Joint:
        if not picture.is_block:
            raise CadslError("a picture after `->` replaces a block, so each of its sides is 2")
        if picture.symmetry != "none":
            raise CadslError(f"write `{picture.symmetry}` after the pattern, before the `->`")
        new = {
            self.turn[place] if self.turn else place: self._read_state(entry)
            for place, entry in picture.entries.items()
            if entry.data != "any"
        }
        return Joint(tuple(new.get(place, Cell(place)) for place in list_block_cells(picture.dims)))

    def _read_state(self, tree: Syntax) -> Expr:
        reader = self.reader
        reader.check_state_name(tree)
        meanings = reader.read_in_rule(tree)
        if meanings.has_quotient and not meanings.has_reals:
            raise reader.source.error(tree, describe_quotient("an outcome"))
        if meanings.is_real:
            hint = "round it with `floor`, `ceil` or `round`"
            if reader.scope.layers and len(reader.scope.states) == 1:
                hint = f"to set a layer, write `{next(iter(reader.scope.layers))} = VALUE`"
            elif isinstance(meanings.whole, Const | Param) and 0 < meanings.whole.value < 1:
                hint = "a chance goes after its state, as in `{STATE: 0.3}`"
            elif any(tree.find("power")):
                hint = "`^` is a power, and exclusive or is `A xor B`"
            message = f"an outcome is a whole number, and this is real; {hint}"
            raise reader.source.error(tree, message)
        return meanings.whole

    def _read_assignment(self, target: Syntax, value: Syntax) -> Assignment:
        to_other, layers = target.data == "neighbor", self.reader.scope.layers
        name = (target.children[0] if to_other else target).children[0]
        if not isinstance(name, str):
            raise CadslError("a layer's name belongs before `=`; to compare, write `==`")
        if name not in layers:
            hint = suggest_spelling(name, layers) or f"; declare it: `layer {name} in 0..9`"
            raise CadslError(f"no layer {quote(name)}{hint}")
        if (target.children[0] if to_other else target).data != "name":
            raise CadslError("a cell assigns only its own layers, with no offset")
        meanings = self.reader.read_in_rule(value)
        if layers[name].bounds is None:
            return Assignment(str(name), meanings.chance, to_other)
        if meanings.has_quotient and not meanings.has_reals:
            raise CadslError(describe_quotient(f"the layer {quote(name)}"))
        return Assignment(str(name), meanings.whole, to_other)
