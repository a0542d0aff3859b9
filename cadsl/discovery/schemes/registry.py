"""The list of update schemes."""

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.scheme import UpdateScheme
from cadsl.discovery.schemes.checkerboard import Checkerboard
from cadsl.discovery.schemes.margolus import Margolus
from cadsl.discovery.schemes.memory import Memory
from cadsl.discovery.schemes.offset_hexagons import OffsetHexagons
from cadsl.discovery.schemes.second_order import SecondOrder
from cadsl.discovery.schemes.sequential import Sequential
from cadsl.discovery.schemes.synchronous import Synchronous
from cadsl.model.rule import list_block_cells


def list_schemes(observations: Observations) -> list[UpdateScheme]:
    """The schemes that some frames could show, simplest first. Of two that fit, the first wins.

    Those that look back come late, since they say nothing of a run's first step.
    """
    blocks = map(Margolus, list_block_cells(observations.dims))
    schemes = [Synchronous(), Checkerboard(), *blocks, Checkerboard(parity=1), Sequential()]
    schemes += (SecondOrder(), Memory())
    schemes += (OffsetHexagons(axis, shifted) for axis in ("y", "x") for shifted in (0, 1))
    steps = max(run.steps for run in observations.runs) * observations.gap
    return [it for it in schemes if it.is_possible(observations.states, observations.dims, steps)]
