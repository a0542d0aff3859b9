"""CellARC (Lžičař, arXiv:2511.07908): forecast a row from five examples of an unknown rule.

    python -m benchmarks.cellarc EPISODES.jsonl [--start N] [--stop N]

Each line has `train`, `query` and `solution`, as the official files do. Only `cadsl.discover` and
`predict_proba` are called. A `family`, where there is one, serves only to group the scores.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import cadsl


class EpisodeScore(NamedTuple):
    """Which cells were right, the chance claimed for each guess, and the CPU time taken."""

    right: np.ndarray
    claimed: np.ndarray
    seconds: float


def score_episode(episode: dict[str, Any]) -> EpisodeScore:
    """Guess each cell's likeliest state. A state that no example holds is given as unseen."""
    started = time.process_time()
    runs = [np.array([pair["input"], pair["output"]]) for pair in episode["train"]]
    is_even = len({run.shape for run in runs}) == 1
    found = (
        cadsl.discover(np.array(runs), axes="stx") if is_even else cadsl.discover(runs, axes="tx")
    )
    query = np.ma.masked_where(~np.isin(episode["query"], found.states), episode["query"])
    chances = found.predict_proba(query)
    guesses = np.array(found.states)[chances.argmax(axis=-1)]
    seconds = time.process_time() - started
    return EpisodeScore(guesses == episode["solution"], chances.max(axis=-1), seconds)


def format_row(name: str, scores: list[EpisodeScore]) -> str:
    """A line of the table."""
    right = np.concatenate([score.right for score in scores])
    claimed = np.concatenate([score.claimed for score in scores])
    seconds = [score.seconds for score in scores]
    return (
        f"| {name} | {len(scores)} | {right.mean():.1%} | {claimed.mean():.1%} "
        f"| {median(seconds):.2f} | {max(seconds):.1f} |"
    )


def main() -> None:
    """Print the scores of a file's episodes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path)
    parser.add_argument("--start", type=int, help="the first episode, counted from 0")
    parser.add_argument("--stop", type=int, help="the episode after the last")
    options = parser.parse_args()
    lines = filter(str.strip, options.episodes.read_text(encoding="utf-8").splitlines())
    groups: dict[str, list[EpisodeScore]] = defaultdict(list)
    for episode in map(json.loads, list(lines)[options.start : options.stop]):
        groups["all"].append(score_episode(episode))
        if "family" in episode:
            groups[episode["family"]].append(groups["all"][-1])
    print("| family | episodes | cells right | claimed | median CPU s | worst |")
    print("|---" * 6 + "|")
    for name, scores in groups.items():
        print(format_row(name, scores))


if __name__ == "__main__":
    main()
