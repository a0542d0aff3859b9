"""Fuzz the reader of specs. It may fail only with a `CadslError` that has a place, and whatever it
accepts must print as text that it accepts again. Under atheris it must take a step, too.

    python tests/fuzz/fuzz_specs.py [SECONDS]

This needs `atheris`, and leaves any input that fails in the current folder as `crash-…`.
`tests/language/test_robustness.py` tries the same mutations briefly, from a seed.
"""

import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.language.examples import BARE_SPECS

FILES = {
    "life.ca": "param n = 3; rule { _ -> count(1) == n or (self and count(1) == 2) }",
    "aging.ca": "layer age in 0..9; rule { 0 to 1 -> swap, age = min(age + 1, 9) }",
    "loop.ca": 'import "loop.ca"',
    "hill.csv": "0.5,1.5\n2.5,0.5\n",
}
READING_FILES = [
    'import "life.ca"\ngrid 8 x 8\nexpect same rule as import "life.ca"\n',
    'layer age in 0..9\nrule a = import "aging.ca"\nrule b = import "life.ca"\nstep a then b\n',
    'import "loop.ca"\n',
    'layer h from "hill.csv"\nlayer u real\ninit u from "hill.csv"\ncolors { u in 0..1: viridis }\n'
    "rule { _ -> u = mean(other.u * other.h) }\n",
]
_PIECES = re.compile(r"\w+|->|\.\.|[=!<>]=|\"\"\"|\s+|.")
_ODDITIES = ["0", "-1", "256", "0.5", "1e300", "9" * 19, "9" * 400, "```ca\n", "\0", "é", ";;", "_"]
_VOCABULARY = sorted({piece for text in BARE_SPECS for piece in _PIECES.findall(text)})


def mutated(text, rng):
    """The text with a few words, symbols or lines dropped, doubled, changed or brought in."""
    pieces = _PIECES.findall(text) or [""]
    for _ in range(rng.choice((1, 1, 2, 3))):
        at = rng.randrange(len(pieces))
        line = rng.choice(rng.choice(BARE_SPECS).splitlines(keepends=True))
        word = rng.choice(rng.choice((_VOCABULARY, _ODDITIES, pieces)))
        is_break = "\n" in pieces[at]
        pieces[at] = rng.choice(("", word, f" {word} {pieces[at]}", pieces[at] + line * is_break))
    return "".join(pieces)


def attempt(text, folder):
    """Read the text, and say whether it is a spec."""
    from cadsl.language.printer import print_spec
    from cadsl.language.reader import parse_spec
    from cadsl.model.errors import CadslError

    try:
        spec = parse_spec(text, "fuzzed.ca", folder)
    except CadslError as error:
        assert error.location and str(error), "the error has no place"
        return False
    parse_spec(print_spec(spec), "printed.ca", folder)
    return True


def take_step(text, folder):
    """Run a spec on a small grid, where any failure but a `CadslError` is a fault."""
    from cadsl.api.inputs.loading import parse_setup
    from cadsl.api.run import begin_run
    from cadsl.model.errors import CadslError

    with suppress(CadslError):
        setup = parse_setup(text, folder / "fuzzed.ca", None, None)
        begin_run(setup, "reference", None, size=2).simulation.advance(1)


def main(seconds=60):
    import atheris

    def mutate(data, most, seed):
        if seed % 4 == 0:
            return atheris.Mutate(data, most)
        return mutated(data.decode(errors="replace"), random.Random(seed)).encode()[:most]

    def try_spec(data):
        if attempt(text := data.decode(errors="replace"), Path(folder)):
            take_step(text, Path(folder))

    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
        for name, content in FILES.items():
            Path(folder, name).write_text(content)
        for number, example in enumerate(BARE_SPECS + READING_FILES):
            Path(corpus, str(number)).write_text(example, encoding="utf-8")
        with atheris.instrument_imports(include=["cadsl"]):
            attempt("", Path(folder))
        atheris.Setup(
            [sys.argv[0], corpus, f"-max_total_time={seconds}", "-max_len=1500", "-timeout=20"],
            try_spec,
            custom_mutator=mutate,
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
