import numpy as np

from cadsl.engine.layered.gathering import gather
from cadsl.engine.native.layered.distances import measure_squared_distances
from cadsl.engine.native.target import detect_host
from cadsl.model.grid import Edge
from cadsl.model.layered.passes import Gather


def assert_agrees_with_scipy(marked, edges):
    right = gather(Gather("to", "distance", "from"), marked, edges)
    assert np.array_equal(measure_squared_distances(marked, edges, detect_host()), right)


def test_distances_on_any_grid_are_those_of_scipy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        dims = rng.integers(1, 4)
        shape = (2, *[1] * (3 - dims), *rng.choice([1, 2, 3, 8, 21], dims))
        edges = [Edge(kind) for kind in rng.choice(["periodic", "reflect"], dims)]
        assert_agrees_with_scipy(rng.random(shape) < rng.choice([0.002, 0.05, 0.6]), edges)


def test_distances_stop_growing_where_their_squares_would_overflow():
    for shape in (1, 1, 2, 70_000), (1, 1, 70_000, 2):
        assert_agrees_with_scipy(np.arange(140_000).reshape(shape) == 0, [Edge("reflect")] * 2)
