"""Macrocell files, read and written without being expanded."""

import numpy as np
import pytest

import cadsl
from cadsl.formats.patterns.files import read_pattern
from cadsl.formats.patterns.macrocell import format_macrocell, parse_macrocell
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.errors import LimitError
from tests.formats.support import bgolly


def list_rows(places, cells):
    return sorted(np.column_stack([places[:, :2], cells]).tolist())


@pytest.mark.parametrize("seed", range(24))
def test_cells_keep_their_places_through_trees_and_files(seed):
    rng = np.random.default_rng(seed)
    dims, states, spread = 1 + (seed % 4 > 0), 2 + seed % 3, 3 ** (seed + 1)
    places = rng.integers(-spread, spread, size=(4, 1, 2)) + rng.integers(12, size=(4, seed, 2))
    places = np.unique(places.reshape(-1, 2) * (1, dims - 1), axis=0)
    cells = rng.integers(1, states, size=len(places), dtype=np.uint8)
    shift = rng.integers(-99, 99, size=2) * (1, dims - 1)
    tree = Quadtree.of_cells(places - shift, cells, dims).move(*shift).resize_leaves(4 << seed % 4)
    assert list_rows(*tree.list_cells()) == list_rows(places, cells)
    file = parse_macrocell(format_macrocell(tree, None, states), "a.mc")
    read = file.pattern.places.array + file.position, file.pattern.indices.array
    assert list_rows(*read) == list_rows(places, cells)
    assert file.pattern.population == len(cells)


def test_a_pattern_too_large_to_list_is_read_run_and_written(tmp_path):
    blinkers = "[M2]\n$$$..***$\n" + "".join(f"{n + 3} {n} {n} {n} {n}\n" for n in range(1, 40))
    (tmp_path / "start.mc").write_text(blinkers)
    cadsl.load(tmp_path / "start.mc").write(tmp_path / "end.mc.gz", steps=1001)
    start, end = (read_pattern(tmp_path / name) for name in ("start.mc", "end.mc.gz"))
    assert end.pattern.population == start.pattern.population == 3 * 4**39
    assert np.subtract(end.position, start.position).tolist() == [1, -1, 0]
    assert end.pattern.size == (start.pattern.size[1], start.pattern.size[0], 1)
    with pytest.raises(LimitError, match="live cells"):
        cadsl.load(tmp_path / "start.mc").write(tmp_path / "end.rle", steps=1)


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        ("Life/Breeders/breeder.lif", "HashLife"),
        ("HashLife/jagged.mc", "HashLife"),
        ("Life/Bounded-Grids/agar-p3.rle", "HashLife"),
        ("Loops/Langtons-Loops.rle", "RuleLoader"),
        ("Other-Rules/Langtons-Ant.rle", "RuleLoader"),
    ],
)
def test_golly_goes_on_from_a_written_file(golly, tmp_path, name, algorithm):
    path, rules = golly / "Patterns" / name, golly / "Rules"
    automaton = cadsl.load(path, rules_dir=rules)
    automaton.write(tmp_path / "half.mc", steps=1100)
    automaton.write(tmp_path / "half.rle", steps=1100)
    half = read_pattern(tmp_path / "half.mc")
    assert half.position == read_pattern(tmp_path / "half.rle").position
    ours = bgolly(tmp_path / "half.mc", 1110, tmp_path / "ours.rle", algorithm, rules)
    again = bgolly(tmp_path / "half.rle", 1110, tmp_path / "again.rle", algorithm, rules)
    assert ours == again
    assert half.pattern.crop() == bgolly(path, 1100, tmp_path / "end.rle", algorithm, rules)
