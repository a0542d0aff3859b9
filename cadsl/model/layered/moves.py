"""Moves in parallel, made free of conflicts.

Each cell that would move draws a priority. Every cell then backs the claim on it that has the
highest: its own, or a neighbor's. A move happens only if both its cells back it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cadsl.model.core.reduction import fold, test_all, test_any
from cadsl.model.expr import FALSE, Expr
from cadsl.model.layered.planes import Builder
from cadsl.model.neighborhood import Offset, negate_offset


def resolve_moves(
    builder: Builder,
    offsets: Sequence[Offset],
    direction: Expr,
    own: Mapping[str, Expr],
    sent: Mapping[str, Expr],
) -> dict[str, Expr]:
    """Each plane's new value, given what each cell would do alone, as in a `SweepPass`."""
    drawn = builder.draw_priority("priority", direction)
    heading, priority, *stored = builder.store(direction, drawn, *own.values(), *sent.values())
    numbered = [
        (number, place, negate_offset(place)) for number, place in enumerate(offsets, start=1)
    ]
    highest: Expr = priority
    choice: Expr = FALSE
    for number, _, back in numbered:
        is_aimed = fold("==", replace(heading, offset=back), number)
        is_claimed = test_all([is_aimed, builder.test_on_grid(back)])
        claim = fold("if", is_claimed, replace(priority, offset=back), 0)
        choice = fold("if", fold(">", claim, highest), number, choice)
        highest = fold("max", claim, highest)
    (backed,) = builder.store(choice)
    is_welcome = test_any(
        [
            test_all([fold("==", heading, n), fold("==", replace(backed, offset=place), n)])
            for n, place, _ in numbered
        ]
    )
    acts = test_any([fold("==", heading, 0), test_all([fold("==", backed, 0), is_welcome])])
    new = {}
    for plane, kept, gift in zip(own, stored[: len(own)], stored[len(own) :], strict=True):
        new[plane] = fold("if", acts, kept, builder.read(plane))
        for number, _, back in numbered:
            comes = test_all(
                [fold("==", backed, number), fold("==", replace(backed, offset=back), 0)]
            )
            new[plane] = fold("if", comes, replace(gift, offset=back), new[plane])
    return new
