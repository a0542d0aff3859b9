"""`cadsl compile` on each of Golly's rules of up to 32 states: seconds, memory and parameters.

python -m benchmarks.cnn_golly [NAME ...]

All rules are compiled in this one process, so the time to import TensorFlow is shown apart, and
the memory is the peak over all of them.
"""

import argparse
import resource
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import cadsl
from benchmarks.discovery_harness import markdown_table
from benchmarks.engine_peers import GOLLY_RULES, timed

MOST_STATES = 32


def rows(names):
    for path in sorted(Path(GOLLY_RULES).glob("*.rule")):
        if any(name in path.stem for name in names):
            reading, automaton = timed(partial(cadsl.rule, str(path)))
            if (states := len(automaton.spec.automaton.states)) <= MOST_STATES:
                with tempfile.TemporaryDirectory() as folder:
                    seconds, compiled = timed(partial(automaton.compile, f"{folder}/model.keras"))
                yield path.stem, states, f"{compiled.parameters:,}", f"{reading + seconds:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="parts of the names of the rules to compile")
    names = parser.parse_args().names or [""]
    seconds = timed(lambda: import_module("cadsl.cnn.tensorflow.quiet"))[0]
    print(f"Importing TensorFlow: {seconds:.1f} s\n")
    markdown_table(["rule", "states", "parameters", "seconds"], rows(names))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")


if __name__ == "__main__":
    main()
