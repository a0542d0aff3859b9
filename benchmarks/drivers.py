"""Forecasts of real processes beside other people's models, and the recovery of known drivers.

    python -m benchmarks.drivers [--only NAME] [--data FOLDER] [--seed N]

Every model is fitted in the same run, on the training frames alone. The rivals are scikit-learn's,
untuned, on features made with SciPy. Times are CPU seconds.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter, uniform_filter
from scipy.special import expit
from threadpoolctl import threadpool_limits

import cadsl

LEAST_CHANCE = 1e-5
"""No model pays more for an outcome that it ruled out than for one of this chance."""


def count_bits(chances, outcomes):
    return -np.log2(chances[np.arange(len(outcomes)), outcomes].clip(LEAST_CHANCE)).mean()


def measure_merit(chances, before, after):
    """The figure of merit, when the true number of each change goes to the likeliest cells."""
    guess = before.copy()
    for old, new in np.argwhere(~np.eye(chances.shape[1], dtype=bool)):
        free = np.flatnonzero((before == old) & (guess == old))
        count = np.count_nonzero((before == old) & (after == new))
        guess[free[np.argsort(-chances[free, new], kind="stable")[:count]]] = new
    return np.sum((guess == after) & (before != after)) / np.sum(
        (guess != before) | (after != before)
    )


def fit_rivals(train, test):
    """Each rival's chances, one model for each own state. Both are (features, before, after)."""
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rivals = {
        "Markov chain": DummyClassifier(),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "boosted trees": HistGradientBoostingClassifier(l2_regularization=10, random_state=0),
    }
    states = train[2].max() + 1
    for name, model in rivals.items():
        chances = np.zeros((len(test[1]), states))
        if name == "boosted trees":  # one model serves them better, with the state as a feature
            model.fit(np.column_stack(train[:2]), train[2])
            chances = model.predict_proba(np.column_stack(test[:2]))
        for state in range(states) if name != "boosted trees" else ():
            fitted, asked = train[1] == state, np.flatnonzero(test[1] == state)
            model.fit(train[0][fitted], train[2][fitted])
            chances[np.ix_(asked, model.classes_)] = model.predict_proba(test[0][asked])
        yield name, chances


def report(models, test):
    for name, chances in models:
        bits, merit = count_bits(chances, test[2]), measure_merit(chances, *test[1:])
        print(f"  {name:22} {bits:.4f} bits   figure of merit {merit:.4f}", flush=True)


def discover(*data, **options):
    start = time.process_time()
    found = cadsl.discover(*data, **options)
    terms, seconds = len(found.summary()["probabilities"]), time.process_time() - start
    print(f"  {found.verdict}: {terms} terms with the constants, in {seconds:.1f} s")
    return found


def run_plum_island(data, seed):
    import rasterio

    files = {it.stem: str(it) for it in (data / "plum-island").glob("*.tif")}
    maps = {name: rasterio.open(file).read(1, masked=True) for name, file in files.items()}
    inside = ~maps["1985"].mask

    def tabulate(first, second):
        cells = maps[first].filled(0)
        shares = [uniform_filter(1.0 * (cells == k), n) for k in (1, 2, 3) for n in (3, 7, 21)]
        drivers = [maps[name].filled(0) for name in ("elevation", "slope")]
        planes = np.stack([*shares, *drivers, np.log1p(distance_transform_edt(cells != 2))], -1)
        return planes[inside], cells[inside] - 1, maps[second].data[inside] - 1

    layers = {name: files[name] for name in ("elevation", "slope")}
    found = discover([files["1985"], files["1991"]], layers=layers, times="1985,1991", seed=seed)
    start, test = maps["1991"].filled(255), tabulate("1991", "1999")
    later = found.automaton.forecast(start, 1, set={"dt": 8}).chances
    ours = [("cadsl", found.predict_proba(start)[inside]), ("cadsl, dt=8", later[:, inside].T)]
    report([*ours, *fit_rivals(tabulate("1985", "1991"), test)], test)


def run_rice_ridge(data, seed, held=3):
    fire = np.load(data / "rice-ridge.npz")
    frames, days = fire["frames"].astype(np.uint8), fire["day"]
    layers, first = {name: fire[name] for name in ("elevation", "slope")}, len(frames) - 1 - held

    def tabulate(steps):
        rows = []
        for t in steps:
            grown = 1.0 * (frames[t] != frames[max(t - 1, 0)])
            far = np.log1p(distance_transform_edt(frames[t] == 0))
            planes = [far, *(uniform_filter(grown, n) for n in (7, 21, 61)), *layers.values()]
            rows.append(np.stack(planes, -1).reshape(-1, len(planes)))
        return np.concatenate(rows), frames[steps].ravel(), frames[steps + 1].ravel()

    found = discover(frames[: first + 1], layers=layers, times=days[: first + 1], seed=seed)
    steps = np.arange(first, first + held)
    ours = np.concatenate([found.predict_proba(frames[t], frames[t - 1]) for t in steps])
    test = tabulate(steps)
    report([("cadsl", ours.reshape(-1, 2)), *fit_rivals(tabulate(np.arange(first)), test)], test)


def run_ngsim(data, seed, first=350, last=None):
    (speeds,) = np.load(data / "ngsim.npz").values()
    speeds = speeds[:last]

    def tabulate(rows):
        padded = np.pad(np.nan_to_num(rows[:-1], nan=-1), ((0, 0), (8, 8)), mode="edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 17, axis=1)
        seen = ~np.isnan(rows[:-1] + rows[1:])
        return (windows[seen], rows[:-1][seen].astype(int), rows[1:][seen].astype(int)), seen

    found = discover(speeds[:first], axes="tx", seed=seed)
    test, seen = tabulate(speeds[first:])
    ours = found.predict_proba(speeds[first:-1], speeds[first - 1 : -2])[seen]
    report([("cadsl", ours), *fit_rivals(tabulate(speeds[:first])[0], test)], test)


def draw_model(rng, side=300, real=3, idle=5):
    """Two maps of growth by a logistic law, its drivers, and the real drivers' coefficients."""

    def draw_field(scale):
        coarse = rng.standard_normal((side, side), np.float32)
        field = gaussian_filter(coarse, scale, mode="wrap", truncate=2)
        return field / field.std()

    names = rng.permutation([f"d{i}" for i in range(real + idle)]).tolist()
    scales = {name: float(10 ** rng.uniform(-1, 2)) for name in names}
    layers = {name: draw_field(rng.uniform(1, 10)) * scales[name] for name in sorted(names)}
    truth = {it: rng.choice([-1, 1]) * rng.uniform(0.3, 1) / scales[it] for it in names[:real]}
    before = (draw_field(3) > 0.8).astype(np.uint8)
    share = (9 * uniform_filter(before.astype(np.float32), 3) - before) / 8
    eta = rng.uniform(-4, -2.5) + rng.uniform(1, 4) * share
    for name, coefficient in truth.items():
        eta += np.float32(coefficient) * layers[name]
    after = before | (rng.random(before.shape, np.float32) < expit(eta))
    return np.array([before, after]), layers, truth


def judge_recovery(found, truth):
    """Whether just the real drivers were kept, and whether each one's interval holds its value."""
    summary = found.summary()
    terms = zip(summary["conditions"], summary["probabilities"][1:], strict=False)
    intervals = {term["condition"]: (it["low"], it["high"]) for term, it in terms}
    is_inside = all(
        name in intervals and intervals[name][0] <= value <= intervals[name][1]
        for name, value in truth.items()
    )
    return set(summary["layers"]) == set(truth), is_inside


def run_recovery(data, seed, count=20):
    results, start = [], time.process_time()
    for number in range(count):
        frames, layers, truth = draw_model(np.random.default_rng([seed, number]))
        found = cadsl.discover(frames, layers=layers)
        results.append((*judge_recovery(found, truth), found.verdict == "stochastic"))
    kept, inside, lawful = np.array(results).T
    print(f"  of {count}: {kept.sum()} keep just the real drivers, {(kept & inside).sum()} of them")
    print(f"  with every coefficient in its interval; {lawful.sum()} are called stochastic")
    print(f"  {(time.process_time() - start) / count:.1f} s each")


def run_large(data, seed):
    """The command on GeoTIFFs of 5,000 x 5,000 cells, in a process of its own."""
    import rasterio

    frames, layers, truth = draw_model(np.random.default_rng(seed), 5000, idle=3)
    place = {"crs": "EPSG:32619", "transform": rasterio.Affine(30, 0, 3e5, 0, -30, 4.7e6)}
    with TemporaryDirectory() as folder:
        for name, values in {"a": frames[0], "b": frames[1], **layers}.items():
            path, shape = f"{folder}/{name}.tif", (*values.shape, 1)
            with rasterio.open(path, "w", "GTiff", *shape, dtype=values.dtype, **place) as file:
                file.write(values, 1)
        command = [sys.executable, "-m", "cadsl", "discover", "a.tif", "b.tif", "--json"]
        command += [f"--layer={name}={name}.tif" for name in layers]
        summary = json.loads(subprocess.check_output(command, cwd=folder))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = used.ru_utime + used.ru_stime
    print(f"  {summary['verdict']}, {seconds:.0f} s, {used.ru_maxrss / 1e6:.1f} GB")
    print("  kept just the real drivers:", set(summary["layers"]) == set(truth))


RUNS = {
    "plum-island": run_plum_island,
    "rice-ridge": run_rice_ridge,
    "ngsim": run_ngsim,
    "recovery": run_recovery,
    "large": run_large,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RUNS)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    import sklearn.ensemble  # noqa: F401  The limit holds only for libraries that are loaded.

    with threadpool_limits(1):
        for name in [options.only] if options.only else RUNS:
            print(name, flush=True)
            RUNS[name](options.data, options.seed)


if __name__ == "__main__":
    main()
