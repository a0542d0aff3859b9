"""Fuzz a parser of `cadsl.formats`. The only failure that it may raise is a `CadslError`.

    python tests/fuzz/fuzz_formats.py {strings,rules,patterns,macrocells,frames,grids} [SECONDS]

This needs `atheris`, and leaves any input that fails in the current folder as `crash-…`.
`tests/formats/test_fuzz.py` runs the same targets briefly on seeded mutations.
"""

import sys
import tempfile
from pathlib import Path

FILES = {
    "rules": "Mine.rule",
    "patterns": "a.rle",
    "macrocells": "a.mc",
    "frames": "a.csv",
    "grids": "a.asc",
}
EXAMPLES = {
    "strings": [
        "B36/S23:T30,20",
        "345/2/4V",
        "g3b2-a3iks12",
        "MAPOjPSEpztQiisP0TJ/1XIAA==/3",
        "W110:P0,9",
        "R5,C0,M1,S34..58,B34..45,NM",
        "R2,C3,S6-9,11,B7-8,N+",
        "5,34,45,34,58",
        "R1,C3,S2,B3,NW1a3401323,012L:T20,",
        "R2,C0,M1,S3..4,B3..3,N@891891H",
        "R2,C2,S,B30,NG",
        "B2o4-p/S23oHHistory",
        "LifeSuper:",
        "wolfram 110 radius 2",
        '"outer_totalistic 224 hex states 3"',
        'import "Mine.rule"',
    ],
    "rules": [
        "@RULE A\n@TABLE\nn_states:3\nneighborhood:Moore\nsymmetries:permute\nvar a={0,1}\n"
        "var b={a,2}\n0,1,1,a,a,b,0,0,0,b\n1000000002\n@COLORS\n1 255 0 0\n0 0 9 9 0 0\n",
        "@TABLE\nn_states:2\nneighborhood:hexagonal\nsymmetries:rotate6reflect\n01100001 # born\n",
        "@TREE\nnum_states=2\nnum_neighbors=4\nnum_nodes=6\n"
        "1 0 1\n1 1 0\n2 0 1\n3 2 2\n4 3 3\n5 4 4",
    ],
    "patterns": [
        "#CXRLE Pos=-1,2 Gen=3\n#r 23/3\nx = 3, y = 3, rule = B3/S23:T8,8\nbo$2bo$3o!",
        "x=4,y=9\n.A12pX3$yO!",
        "x=1, y=1, h=0, rule=A:P5, text\no!\n@RULE A\n@TABLE\nn_states:2\nneighborhood:vonNeumann\n"
        "symmetries:none\nvar a=0,1\nvar b=a\n0,1,a,b,0,1\n",
        "#CXRLE Gen=3\nx = 2, y = 1, rule = B01/S8:T4,4\n2o!",
        "#MCell 4.20\n#GAME Generations\n#RULE 345/2/30\n#BOARD 9x8\n#WRAP 1\n#L 2.A$3\n#L aB\n",
        "!Name: Glider\n.O\n..O\n\nOOO\n",
        "#Life 1.05\n#R 23/3\n#P -1 -1\n.*\n..*\n#P 4 1\n***\n",
        "#Life 1.06\n0 -1\n1 0\n-1 1\n",
    ],
    "macrocells": [
        "[M2]\n#R B3/S23:T40,40\n#G 7\n*$\n.*$$**$\n4 1 2 0 1\n5 3 0 3 0\n6 4 4 0 4\n",
        "[M2] (golly)\n#R B3/S23\n$$..*$...*$.***$\n4 0 1 0 1\n5 2 0 0 2\n",
        "[M2]\n1 0 3 0 0\n1 0 0 1 0\n2 1 2 0 1\n",
    ],
    "frames": [
        "0,1,1,0\n1,0,,1\n\n0,0,1,1\n1,NA,0,1\n",
        'Run 1\n;0;1;2\n0;"1,0";0;-1\n1;0;1e0;1\n2;TRUE;0;0\n',
        "t0\t1\t0\t1\nt1\t0\t255\t1\n",
        "0110\n1001\nt = 1\n0110\n0011\n",
        "{{0,1},{1,0}}",
    ],
    "grids": [
        "ncols 3\nnrows 2\nxllcorner 0\nyllcorner -5.5\ncellsize 30\nNODATA_value -9999\n"
        "1 2 -9999\n2 2 1\n",
        "NCOLS 2\r\nNROWS 2\r\nXLLCENTER 1e3\r\nYLLCENTER 2\r\nDX 1\r\nDY 0,5\r\n0.5 1 nan\r\n2",
    ],
}


def parse(target, data, folder):
    """Give the bytes to a parser as a user would, and use what it makes of them."""
    from cadsl.formats.frames import read_frames
    from cadsl.formats.patterns.files import read_pattern
    from cadsl.formats.rules.reader import read_pattern_rule, read_rule
    from cadsl.model.errors import CadslError
    from cadsl.model.program import lower_transition

    name = FILES.get(target)
    if name:
        (folder / name).write_bytes(data)
    try:
        if target in ("patterns", "macrocells"):
            file = read_pattern(folder / name)
            file.place_on_grid().crop()
            try:
                read_pattern_rule(file.rule or "Life", [folder], file.embedded, file.generation)
            except CadslError as error:
                raise error.at(file.location) from None
        elif target in ("frames", "grids"):
            read_frames([folder / name])
        else:
            imported = read_rule(name or data.decode(errors="replace"), folders=[folder])
            lower_transition(imported.rule, imported.states, imported.dims)
    except CadslError as error:
        assert not name or error.location.file.endswith(name), "the error has no place"
        return False
    return True


def main(target, seconds=60):
    import atheris

    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
        for number, example in enumerate(EXAMPLES[target]):
            Path(corpus, str(number)).write_text(example)
        with atheris.instrument_imports(include=["cadsl"]):
            parse(target, b"", Path(folder))
        options = [
            f"-max_total_time={seconds}",
            "-max_len=400",
            "-timeout=60",
            "-rss_limit_mb=3000",
        ]
        atheris.Setup(
            [sys.argv[0], corpus, *options], lambda data: parse(target, data, Path(folder))
        )
        atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in EXAMPLES:
        sys.exit(__doc__)
    main(*sys.argv[1:])
