import numpy as np
import pytest

from cadsl.engine import reference
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import World
from cadsl.language.reader import parse_spec
from cadsl.model.errors import CadslError
from cadsl.model.program import lower


def refusal(text, **options):
    """The error that a spec is refused with."""
    with pytest.raises(CadslError) as caught:
        parse_spec(text, "my.ca", **options)
    assert caught.value.location.file == "my.ca"
    return caught.value


def stepped(text, cells, **options):
    """The state values one step after `cells`."""
    automaton, cells = parse_spec(text, **options).automaton, np.array(cells)
    volume = automaton.states.encode(cells).reshape(1, *(1, 1, *cells.shape)[-3:])
    world, _ = reference.advance(lower(automaton), World(volume), 1)
    return automaton.states.decode(world.cells).reshape(cells.shape).tolist()


def simulate(text, steps, **options):
    """A run of a spec after some steps."""
    run = Simulation(parse_spec(text, **options))
    run.advance(steps)
    return run
