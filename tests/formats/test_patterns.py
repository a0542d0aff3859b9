import gzip
import re

import numpy as np
import pytest

import cadsl
from cadsl.formats.patterns import rle
from cadsl.formats.patterns.files import is_pattern_file, read_pattern, write_rle
from cadsl.formats.patterns.plaintext import parse_picture
from cadsl.formats.patterns.rle import format_rle, parse_rle
from cadsl.formats.rules.reader import read_rule
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError, LimitError
from tests.formats.support import automaton_of, bgolly, live_cells

GLIDER = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
GLIDERS = {
    "plain.rle": "x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!\n",
    "bare.rle": "bo$2bo$3o",
    "chatty.RLE": "#N Glider\n#C é\n\nx=3,y=3\nb o$2b\n#C mid\no$3\no! and 3o$ more words\n",
    "small.rle": "x = 1, y = 1\n.A$2.A$3A!",
    "plain.cells": "!Name: Glider\n!\n.O\n..O\nOOO\n",
    "stars.cells": ".*.\n..*  \n***\n\n",
    "blocks.lif": "#Life 1.05\n#D Glider\n#N\n#P -1 -1\n.*\n..*\n#P -1 1\n***\n",
    "listed.lif": "#Life 1.06\n0 -1\n1 0\n-1 1\n0 1\n1 1\n1 1\n",
    "tree.mc": "[M2] (golly 3.3)\n#R B3/S23\n$$..*$...*$.***$$$$\n4 0 0 0 1\n",
    "states.mc": "[M2]\n1 0 1 0 0\n1 0 0 1 0\n1 1 1 0 0\n1 1 0 0 0\n2 1 2 3 4\n",
    "headless.lif": "#P -1 -1\n.*\n..*\n***\n",
    "mirek.mcl": "#MCell 4.20\n#GAME Life\n#RULE 23/3\n#D é\n#L .A$2.\n#L A$3\n#L A\n",
    "mislabelled.cells": "x = 3, y = 3\nbo$2bo$3o!",
    "unpacked.rle.gz": "x = 3, y = 3\nbo$2bo$3o!",
}
MCELL_HISTORY = "1,0,1,0,0,0,1,0,0,0,0,0,0,2,2,1,1,2,2,2,2,2,0,2,2,2,1,2,2,2,2,2"
SAVED = {
    "as is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "in Latin-1": lambda text: text.encode("latin-1"),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_pattern(folder / name)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", GLIDERS)
def test_a_glider_in_every_format(tmp_path, name, saved):
    assert is_pattern_file(tmp_path / name)
    pattern = read(tmp_path, name, SAVED[saved](GLIDERS[name])).pattern
    assert pattern.crop().dense().tolist() == [GLIDER]


def test_rows_states_and_rules_in_rle():
    assert parse_rle("o3$o!").pattern.dense().ravel().tolist() == [1, 0, 0, 1]
    assert parse_rle(".AX2pAyO!").pattern.dense().ravel().tolist() == [0, 1, 24, 25, 25, 255]
    assert parse_rle("#r 23/36\nx = 1, y = 1\no!").rule == "23/36"
    text = "#C first\nx = 1, y = 1, rule = R2,C2,S6-9,B7-8:T30,20\no!"
    assert (parse_rle(text).rule, parse_rle(text).location.line) == ("R2,C2,S6-9,B7-8:T30,20", 2)


@pytest.mark.parametrize(
    ("rest", "rule"),
    [
        ("rule = B3/S23,", "B3/S23"),
        ("rule = B3/S23 a glider", "B3/S23"),
        ("rule = B3/S23, h = 0, v = 0", "B3/S23"),
        ("h=-1, v=0, rule=B36/S23", "B36/S23"),
        ("h=-1, v=0", None),
        ("rule = B3/S23:T20,", "B3/S23:T20"),
        ("rule B3/S23:", "B3/S23:"),
        ("rule = B3 / S23 (Life)", "B3 / S23"),
        ("rule = R2, C2, S, B3, 5, N+:T30, 20 by me", "R2, C2, S, B3, 5, N+:T30, 20"),
        ("rule = totalistic 26 von_neumann", "totalistic 26 von_neumann"),
        ("rule =", None),
    ],
)
def test_the_rule_in_a_header(rest, rule):
    assert parse_rle(f"x = 1, y = 1, {rest}\no!").rule == rule


@pytest.mark.parametrize(
    ("lines", "rule", "states"),
    [
        ("#L A", "B3/S23", [1]),
        ("#GAME Generations\n#RULE 345/2/99\n#BOARD 30x20\n#L XaA", "345/2/99:P30,20", [24, 25]),
        (
            "#GAME Rules table\n#GOLLY WireWorld\n#RULE 1,0\n#WRAP 1\n#BOARD 9x9\n#L C",
            "WireWorld:T9,9",
            [3],
        ),
        (f"#GAME Rules table\n#RULE {MCELL_HISTORY}\n#L CE", "LifeHistory", [3, 5]),
        (f"#GAME Rules table\n#RULE {MCELL_HISTORY},\n#RULE 0,4\n#L CEH", "LifeHistory", [5, 3, 4]),
    ],
)
def test_the_rule_of_an_mcell_file(tmp_path, lines, rule, states):
    file = read(tmp_path, "a.mcl", f"#MCell 4.20\n{lines}\n")
    assert (file.rule, file.pattern.indices.array.tolist()) == (rule, states)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rle", "x = 0, y = 0, rule = B1/S1:P9,8\n2o$o!"),
        ("a.rle", "x = 30, y = 2, rule = B1/S1:P9,8\n2o$o!"),
        ("a.rle", "x = 1, y = 1, rule = B1/S1:P9,8\n4o$o!"),
        ("a.mcl", "#MCell 4.20\n#GAME Life\n#RULE /2\n#BOARD 9x8\n#WRAP 0\n#L $.AA$.A\n"),
        ("a.mcl", "#MCell 4.20\n#GAME Life\n#RULE /2\n#BOARD 8x7\n#WRAP 0\n#L 3A$A\n"),
    ],
)
def test_a_pattern_lies_on_a_bounded_grid_where_golly_puts_it(golly, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    ours = cadsl.load(tmp_path / name).run(steps=6)[-1]
    assert live_cells(ours).population
    assert live_cells(ours) == bgolly(tmp_path / name, 6, tmp_path / "end.rle")


def test_an_empty_line_of_a_picture_is_a_dead_row(tmp_path):
    assert read(tmp_path, "a.cells", "!\nO\n\n.O").pattern.dense().tolist() == [
        [[1, 0], [0, 0], [0, 1]]
    ]
    assert parse_picture("🌲2\n#", {"🌲": 3}).dense().tolist() == [[[3, 2], [1, 0]]]


@pytest.mark.parametrize("states", [2, 3, 256])
def test_rle_round_trips_across_chunks(monkeypatch, states):
    monkeypatch.setattr(rle, "_CHUNK", 64)
    rng = np.random.default_rng(states)
    cells = rng.integers(states, size=(40, 150), dtype=np.uint8).repeat(
        rng.integers(9, size=150), 1
    )
    cells[rng.random(len(cells)) < 0.4] = 0
    pattern = Pattern.of_array(cells, corner=(3, 7, 0))
    text = format_rle(pattern, "Mine:T900,61")
    assert max(map(len, text.splitlines())) <= 70
    assert parse_rle(text).place_on_grid() == pattern


def test_a_position_counts_from_the_middle_of_a_bounded_grid():
    assert parse_rle("#CXRLE Pos=-15,-3\nx=1,y=1,rule=B3/S23:P31,0\no!").place_on_grid().corner == (
        0,
        -3,
        0,
    )
    assert parse_rle("x=1,y=1,rule=B3/S23:P31,9\no!").place_on_grid().corner is None


def test_a_sparse_pattern_stays_sparse():
    pattern = parse_rle("o9999999$9999999bo!").pattern
    assert (pattern.size, pattern.population) == ((10**7, 10**7, 1), 2)
    assert parse_rle(format_rle(pattern, None)).pattern == pattern


def test_golly_takes_back_what_we_write(golly, tmp_path):
    pattern = Pattern.of_array(np.random.default_rng(0).integers(4, size=(9, 8), dtype=np.uint8))
    write_rle(
        tmp_path / "ours.rle.gz", pattern, automaton_of(read_rule("B2/S345/C4"), 30, 20), "mine"
    )
    assert bgolly(tmp_path / "ours.rle.gz", 0, tmp_path / "theirs.rle", "Generations") == pattern
    assert read_pattern(tmp_path / "theirs.rle").rule == "345/2/4:T30,20"


def test_a_cell_that_is_no_state_is_named(tmp_path):
    with pytest.raises(CadslError, match=r"a\.rle: the cell in row 2, column 3 is in state 2"):
        read(tmp_path, "a.rle", "x = 3, y = 2\nA$2.B!").check_states(2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.rle", "x = 3, y = 3\nbo$2b", "stops in row 2 of 3"),
        ("a.rle", "x = 3, y = 3\nbo$2bo$3", "ends in a count"),
        ("a.rle", "", "has no cells"),
        ("a.rle", "x = 3, y = 1, rul = B36/S23\n3o!", "header looks like"),
        ("a.rle", "x = 3; width\nbo!", "header looks like"),
        ("a.rle", "x = 3, y = 3\nbo$2bk!", "a.rle:2:6: `k` has no meaning"),
        ("a.rle", "<html>Not Found</html>", "`<` has no meaning"),
        ("a.rle", "yP!", "last state"),
        ("a.rle", b"\x89PNG\r\n\x1a\n\0\0", "binary file"),
        ("a.rle.gz", gzip.compress(b"bo$2bo$3o!")[:-6], "truncated"),
        ("a.cells", "!\n.O\n.Q\n", "a.cells:3:2: `Q` stands for no state"),
        ("a.lif", "0 1\n", "no pattern"),
        ("a.lif", "#Life 1.06\n0 1\n2\n", "a.lif:3:1"),
        ("a.mc", "[M2]\n.*$\n*$\n", "truncated"),
        ("a.mc", "[M2]\n.*$\n4 1 0", "truncated"),
        ("a.mc", "[M2]\n.*$\n5 1 0 0 0\n", "no earlier node of level 4"),
        ("a.mcl", "#MCell 2.0\n#L AZ\n", "a.mcl:2:5: `Z` has no meaning"),
        ("a.mcl", "#MCell 2.0\n#L A$3\n", "truncated"),
        ("a.mcl", "#MCell 2.0\n#RULE 23/3\n", "no `#L` line"),
        ("a.mcl", "#MCell 2.0\n#BOARD wide\n#L A\n", "#BOARD 100x80"),
        ("a.rle3", "3D version=1 size=5\nx=1 y=1 z=1 rule=3D5/6\no!", "`.rle3`"),
        ("a.rle", "3D version=1 size=5\nx=1 y=1 z=1 rule=3D5/6\no!", "`.rle3`"),
        ("a.zip", b"PK\3\4\0", "zip archive"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(CadslError, match=re.escape(cause)) as caught:
        read(tmp_path, name, content)
    assert caught.value.location.file.endswith(name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rle", "x = 1, y = 1\n1000000000000o!"),
        ("a.rle", "9" * 500 + "bo!"),
        ("a.rle", "60000000o$" * 1000),
        ("a.rle", "60000000$o" * 1000),
        ("a.lif", "#Life 1.06\n0 0\n1000000000000 0\n"),
        ("a.mc", "[M2]\n*$\n" + "".join(f"{n + 3} {n} {n} {n} {n}\n" for n in range(1, 60))),
        ("a.mc", "[M2]\n*$\n" + "".join(f"{n + 3} {n} 0 0 0\n" for n in range(1, 5000))),
        ("a.rle.gz", gzip.compress(b"o" * (1 << 20)) * 2000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_oversized_patterns_are_refused(tmp_path, name, content):
    with pytest.raises(LimitError, match=name):
        read(tmp_path, name, content)
