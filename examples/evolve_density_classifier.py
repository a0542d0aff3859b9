"""Evolve a rule of radius 3 that turns a ring of 149 cells to the state that most of them began in.

Run `python examples/evolve_density_classifier.py [GENERATIONS]`. The genetic algorithm follows
Mitchell, Crutchfield and Hraber: a generation is one batch of 100 tables on 100 fresh starts.
"""

import random
import sys

import numpy as np
from deap import base, creator, tools

import cadsl

CELLS, STEPS, ENTRIES = 149, 300, 128
POPULATION, ELITE, STARTS = 100, 20, 100
GENERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 200

random.seed(0)
rng = np.random.default_rng(0)
creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Table", list, fitness=creator.Fitness)


def draw_rows(densities, length):
    return (rng.random((len(densities), length)) < densities[:, None]).astype(np.uint8)


def score(tables, starts):
    """For each table, the share of starts that end with every cell in the majority's state."""
    ends = cadsl.rule(np.array(tables)).run(starts, STEPS, final=True)
    majority = starts.sum(axis=1, keepdims=True) > CELLS / 2
    return (ends == majority).all(axis=2).mean(axis=1)


def breed(parents):
    child, _ = tools.cxOnePoint(*(creator.Table(p) for p in tools.selRandom(parents, 2)))
    return tools.mutFlipBit(child, indpb=2 / ENTRIES)[0]


population = [creator.Table(row) for row in draw_rows(rng.random(POPULATION), ENTRIES).tolist()]
for generation in range(GENERATIONS):
    # Starts of every density give weak rules something to get right.
    shares = score(population, draw_rows(rng.random(STARTS), CELLS))
    for table, share in zip(population, shares, strict=True):
        table.fitness.values = (share,)
    elite = tools.selBest(population, ELITE)
    population = elite + [breed(elite) for _ in range(POPULATION - ELITE)]
    if generation % 20 == 0:
        print(f"generation {generation}: best fitness {shares.max():.2f}")

best = elite[score(elite, draw_rows(rng.random(2_000), CELLS)).argmax()]
print(cadsl.rule(best).source)
for name, densities in (("any density", rng.random(10_000)), ("fair coins", np.full(10_000, 0.5))):
    print(f"right on fresh starts of {name}: {score([best], draw_rows(densities, CELLS))[0]:.1%}")
