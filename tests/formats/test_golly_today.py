"""Files and rules as Golly 5 takes them, much of which Debian's `bgolly` 3.3 lacks."""

import zlib
from pathlib import Path

import numpy as np
import pytest

import cadsl
from cadsl.formats.patterns.files import read_pattern
from cadsl.formats.patterns.rle import format_rle, format_rle_body
from cadsl.formats.rules.reader import read_rule
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError
from tests.formats.support import bgolly, live_cells

CASES = Path(__file__).parent.parent / "cases" / "golly"
DEMO = "@RULE Demo\n@TABLE\nn_states:2\nneighborhood:vonNeumann\nsymmetries:rotate4\n0,1,0,0,0,1\n"

RECORDED = {
    "B36/S23History": 0x90A56479,
    "B2-a/S12History": 0x25654FC6,
    "B2/S34HHistory:P70,64": 0xDF1CF7C6,
    "MAPOjPSEpztQiisP0TJ/1XIAAHistory": 0x323A5D6E,
    "LifeSuper": 0x33F7F4CD,
    "B12/S0123Super": 0x55428174,
    "B13/S012VSuper": 0xC22F2731,
    "B0123478/S01234678Super": 0x33F7F4CD,
    "LifeInvestigator": 0x0C0468F3,
    "B2-a3/S12Investigator:T62,61": 0x7EF96DF2,
    "R3,C2,S3-7,B4-5,NA": 0xB325B81A,
    "R3,C3,S2-4,B3,N3": 0x4667F66C,
    "R2,C2,S3-4,B2-3,N@c71a09": 0x113E69CF,
    "R2,C0,M1,S3..5,B2..3,N@c71a09L": 0x3F85BAB5,
    "R1,C2,S1,B1,10-12,NL": 0xD9423DFC,
    "R2,C3,S6-14,B8-12,NL:T64,62": 0xF369E922,
    "R2,C2,S20-45,B22-30,NG": 0x993A1601,
    "R2,C0,M1,S20..45,B22..30,NG": 0xDB9D265F,
    "R1,C2,S2-6,B3-5,NW1234a1329": 0x7923AAD3,
    "R1,C2,S9-30,B16-26,NW0810080a850a081018L": 0x196D022B,
    "R1,C4,S5-20,B7-12,NW121212121,0123H": 0x087DE658,
    "R2,C2,S2-4,8,B0,3-5,N+": 0x9EDEF38D,
}
"""The CRC-32 of the runs that `bgolly` 5.1b1 wrote after two steps from `write_soup`."""


def run_file(path, steps=1):
    return live_cells(cadsl.load(path).run(steps=steps, backend="reference")[-1])


def run_text(folder, text, steps=1):
    (folder / "a.rle").write_text(text)
    return format_rle_body(run_file(folder / "a.rle", steps))


def write_soup(path, rule):
    """Every state, from dense to sparse, with few of the walls that would kill all near them."""
    rng = np.random.default_rng(0)
    cells = rng.integers(len(read_rule(rule).states), size=(61, 62), dtype=np.uint8)
    cells[(cells == 6) & (rng.random(cells.shape) < 0.7)] = 0
    cells[rng.random(cells.shape) < np.linspace(0, 0.9, 62)] = 0
    path.write_text(format_rle(Pattern.of_array(cells), rule))


@pytest.mark.parametrize(
    ("name", "steps", "cells"),
    [
        ("hex-map.rle", 1, "o$bo!"),
        ("embedded.rle", 1, "bo$3o$bo!"),
        ("shadowed/embedded.rle", 1, "bo$3o$bo!"),
        ("antilife.rle", 8, "bo$2bo$3o!"),
        ("life-history.rle", 1, ".A$BAB$.A!"),
        ("highlife-history.rle", 1, ".A$BAB$.A!"),
        ("var-alias.rle", 1, "bo$3o$bo!"),
        ("header-h-v.rle", 1, "o$o$o!"),
        ("blinker.mcl", 1, "o$o$o!"),
        ("custom-neighborhood.rle", 1, "obo$bo$obo!"),
        ("hex-isotropic.rle", 1, "o$2o$3o!"),
    ],
)
def test_small_files(name, steps, cells):
    assert format_rle_body(run_file(CASES / name, steps)) == cells


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("b.rle", "R2,C2,S1-3,B2,N+"),
        ("no-survival.rle", "R2,C2,S,B3"),
        ("antilife.rle", "B0123478/S01234678:T12,12"),
        ("life-history.rle", "LifeHistory"),
    ],
)
def test_small_files_keep_their_rule(tmp_path, name, rule):
    cadsl.load(CASES / name).write(tmp_path / "end.rle", steps=1, backend="reference")
    assert read_pattern(tmp_path / "end.rle").rule == rule


@pytest.mark.parametrize("rule", RECORDED)
def test_soups_run_as_in_golly_5(tmp_path, rule):
    write_soup(tmp_path / "a.rle", rule)
    runs = format_rle_body(run_file(tmp_path / "a.rle", 2))
    assert zlib.crc32(runs.encode()) == RECORDED[rule]


@pytest.mark.parametrize("topology", ["", ":T20,18", ":P20,18"])
@pytest.mark.parametrize("rule", ["B0123478/S01234678", "B02a4/S1e48", "B013/S24V", "B01/S256H"])
def test_b0_with_survival_of_the_surrounded_runs_as_in_golly(golly, tmp_path, rule, topology):
    cells = np.random.default_rng(1).integers(2, size=(17, 19), dtype=np.uint8)
    (tmp_path / "a.rle").write_text(format_rle(Pattern.of_array(cells), rule + topology))
    assert run_file(tmp_path / "a.rle", 3) == bgolly(tmp_path / "a.rle", 3, tmp_path / "end.rle")


@pytest.mark.parametrize("generation", [0, 7])
def test_a_flashing_pattern_may_be_saved_in_an_odd_generation(golly, tmp_path, generation):
    path = tmp_path / "a.rle"
    path.write_text(f"#CXRLE Pos=0,0 Gen={generation}\nx = 4, y = 2, rule = B017/S01\n2obo$b3o!")
    assert run_file(path, 4) == bgolly(path, generation + 4, tmp_path / "end.rle", stride=1)


def test_a_files_own_rule_needs_its_name_and_a_table(tmp_path):
    assert run_text(tmp_path, f"x = 1, y = 1, rule = Demo:P3,1\no\n{DEMO}") == "3o!"
    assert run_text(tmp_path, f"x = 3, y = 1, rule = B3/S23\n3o!\n{DEMO}") == "o$o$o!"
    (tmp_path / "Demo.rule").write_text(DEMO)
    colors_only = "x = 1, y = 1, rule = Demo\no!\n@RULE Demo\n@COLORS\n1 9 9 9\n"
    assert run_text(tmp_path, colors_only) == "bo$3o$bo!"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"x = 1, y = 1, rule = Demo\no!\n{DEMO}0,2,0,0,0,1", "a.rle:9:1: `2` is no state"),
        (f"x = 1, y = 1, rule = Other\no!\n{DEMO}", "own @RULE is `Demo`"),
        ("x = 1, y = 1, rule = B0/S:P9,9\no!", "edges of a bounded plane flash"),
        ("x = 1, y = 1, rule = R2,C0,M1,S1..2,B0..2,NM\no!", "emulate B0"),
        ("#MCell 4.20\n#GAME Cyclic CA\n#RULE R1/T3/C3/NM\n#L A\n", "`MCell Cyclic CA` is a game"),
        ("x = 1, y = 1, rule = cadsl-mine\no!", "--init"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(CadslError, match=cause):
        run_text(tmp_path, text)
