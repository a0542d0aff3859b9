"""`sweep`: many runs over parameters, rules, allocations and samples, stored and measured."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from cadsl.analysis.measures import choose_measures
from cadsl.api.inputs.layers import add_layer_means
from cadsl.api.inputs.options import (
    Allocations,
    Outputs,
    ParamValues,
    RuleSets,
    SweepOverrides,
    check_block,
    check_keywords,
    check_whole_number,
    select_steps,
)
from cadsl.api.inputs.setup import Setup
from cadsl.api.inputs.subject import Subject, open_subject
from cadsl.api.inputs.sweep_axes import (
    Axis,
    build_allocation_axis,
    build_param_axes,
    build_rule_axes,
    find_family,
    list_variants,
    may_be_family,
)
from cadsl.api.outputs.measures import list_plotted_axes, sort_outputs, write_sweep_plot
from cadsl.api.reports.sweep import Sweep
from cadsl.api.rule_batch import RuleBatch
from cadsl.formats.output import check_outputs, replace_atomically
from cadsl.language.printer import print_spec
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.spec import Spec
from cadsl.render.terminal.progress import show_progress
from cadsl.scratch import open_scratch
from cadsl.sweeps import tables
from cadsl.sweeps.batches import Batches
from cadsl.sweeps.chunks import MEASURES, collect_chunks, run_task
from cadsl.sweeps.plan import Setting, SweepPlan, SweepTask
from cadsl.sweeps.scheduling import run_locally, run_on_cluster
from cadsl.sweeps.store import Store, holds_single_rules, open_store
from cadsl.version import __version__

_DEFAULT_MEASURES = ("density", "block_entropy")
_RULE_OF_ANY_DIMS = "totalistic 0"


@check_keywords
@show_progress("Preparing the sweep")
def sweep(
    automaton: Subject = None,
    *,
    rules: RuleSets | RuleBatch | None = None,
    set: Mapping[str, ParamValues] | None = None,
    allocations: Allocations | None = None,
    output: Outputs = None,
    measure: str | Sequence[str] | None = None,
    skip: int = 0,
    every: int | None = None,
    final: bool = False,
    block: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[SweepOverrides],
) -> Sweep:
    """Run every combination of params, rules and allocations, `samples` times each.

    - `set`: values for params, as `{"T": "1.5..3:0.1"}` or `{"T": [2.0, 2.5]}`.
    - `rules`: `"0..255"`, `"random 100 life-like"`, a list, an array of tables, or a set for each
      of several rules by name. With these, there need be no automaton.
    - `allocations`: how many to draw at random, or a list of maps.
    - `output`: a `.zarr` store for diagrams, layers and measures, a `.csv` file for measures, a
      plot of them (`.png`, `.svg`, `.pdf`), or several. The same call resumes a broken sweep.
    - `measure`: names, or `"all"`. A measure of frames is averaged over those that are kept.
    - `skip`, `every`, `final`: which frames are kept. `block`: as for `analyze`.
    - `workers`: local threads. `scheduler`: the address of a Dask cluster to use instead.

    Other options are `rules_dir` and those of `CellularAutomaton.replace`.
    """
    kinds = ("store", "table", "plot")
    store, csv, plot = map(sort_outputs(output, kinds).get, kinds)
    if workers is not None:
        workers = check_whole_number("workers", workers, 1, limits.SWEEP_SPECS)
    if allocations is not None and options.get("allocation") is not None:
        raise CadslError("give --allocation for one map or --allocations for several, not both")
    if isinstance(rules, np.ndarray) and rules.ndim == 2:
        rules = RuleBatch.of(rules)
    if isinstance(rules, RuleBatch):
        rules = list(map(rules.format_rule, range(len(rules))))
    base = _open_base(automaton, rules, options)
    axes = list(build_param_axes(set or {}))
    axes += build_rule_axes(base, rules) if rules is not None else []
    axes += [build_allocation_axis(allocations)] if allocations is not None else []

    def select_frames(spec: Spec) -> range:
        return select_steps(spec.length, skip, every, final)

    limits.SWEEP_SETTINGS.check(prod(len(axis.labels) for axis in axes))
    family, named = None, store or csv
    if axes and may_be_family(last := axes[-1]) and not (named and holds_single_rules(named)):
        first_rule = replace(last, labels=last.labels[:1], values=last.values[:1])
        first, settings, inputs = _build_settings(base, [*axes[:-1], first_rule], select_frames)
        family = find_family(settings, first.sample_count, last)
    if family is None:
        first, settings, inputs = _build_settings(base, axes, select_frames)
    check_outputs([csv, plot], inputs, folders=[store])
    names = _choose_measure_names(measure, settings, are_needed=bool(csv or plot or not store))
    labels = {axis.name: tuple(axis.labels) for axis in axes}
    if plot is not None:
        list_plotted_axes(plot, labels)
    block = check_block(block)
    plan = SweepPlan(labels, settings, first.sample_count, names, bool(store), block, family)
    limits.SWEEP_RUNS.check(prod(plan.shape) * plan.samples)
    with open_scratch(Path(tempfile.gettempdir())) as scratch:
        path = store or csv or plot or Path(scratch, "sweep")
        with open_store(
            path, plan, _describe_provenance(first, plan), is_kept=bool(store)
        ) as filled:
            resumed = _fill(filled, plan, workers, scheduler)
            if csv is not None:
                with (
                    replace_atomically(csv) as new,
                    new.open("w", encoding="utf-8", newline="") as file,
                ):
                    tables.write_csv(file, plan, filled)
            means, errors = tables.summarize_measures(plan, filled)
            if plot is not None:
                name = "Rules" if automaton is None and rules is not None else base.name
                runs = f"{name}, mean of {plan.samples:,} samples" if plan.samples > 1 else name
                write_sweep_plot(plot, runs, labels, set or {}, means, errors)
            held = {} if store or csv else tables.load_measures(plan, filled)
    return Sweep(labels, plan.samples, resumed, means, errors, held, store, csv, first.notes)


def sweep_dataset(
    store: str | Path,
    label: str | None = None,
    *,
    samples: slice = slice(None),
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int = 0,
) -> Any:
    """A `tf.data.Dataset` of a sweep's diagrams, float32 `(batch, step, *grid, 1)`, with labels.

    `label` names an axis, such as `"rule"`, whose index is the class; or a measure or
    `"allocations"`, whose value is the target. The default is the first axis. `samples` picks
    the same samples of every setting, to keep training and testing apart.
    """
    size = check_whole_number("batch_size", batch_size, 1, limits.SWEEP_RUNS)
    batches = Batches(Path(store), label, samples, size, seed if shuffle else None)
    from cadsl.cnn.tensorflow.dataset import make_dataset

    return make_dataset(batches)


def _open_base(given: Subject, rules: RuleSets | None, options: SweepOverrides) -> Setup:
    """The automaton that the axes change. With only a set of rules, the first one's."""
    if given is not None or options.get("rule") is not None:
        return open_subject(given, **options)
    if rules is None:
        raise CadslError("give a spec, a pattern file, a rule or --rules")
    blank = open_subject(
        _RULE_OF_ANY_DIMS,
        rules_dir=options.get("rules_dir"),
        seed=options.get("seed"),
        size=options.get("size"),
    )
    return open_subject(next(list_variants(blank, list(build_rule_axes(blank, rules)))), **options)


def _build_settings(
    base: Setup,
    axes: list[Axis],
    select_frames: Callable[[Spec], range],
) -> tuple[Setup, tuple[Setting, ...], Collection[Path]]:
    """The first variant, and the settings and input files of all. Each is verified at once."""
    count = prod(len(axis.labels) for axis in axes)
    limits.SWEEP_SPECS.check(count)
    if len({axis.name for axis in axes}) < len(axes):
        raise CadslError("a param has the name of another axis of the sweep; rename it")
    settings, inputs = [], set[Path]()
    with show_progress("Reading the rules", count) as bar:
        for setup in list_variants(base, axes):
            settings.append(
                Setting(add_layer_means(setup.spec), select_frames(setup.spec), setup.previous)
            )
            inputs.update(setup.inputs)
            bar.advance()
    return next(list_variants(base, axes)), tuple(settings), inputs


def _choose_measure_names(
    given: str | Sequence[str] | None, settings: Sequence[Setting], are_needed: bool
) -> tuple[str, ...]:
    """The measures asked for. The default is the spec's own or, if some are needed, the usual."""
    everywhere = set.intersection(*(set(dict(setting.spec.measures)) for setting in settings))
    own = [name for name, _ in settings[0].spec.measures if name in everywhere]
    names = choose_measures(given, list(dict.fromkeys([*own, *MEASURES])))
    return tuple(names or own or (_DEFAULT_MEASURES if are_needed else ()))


def _describe_provenance(first: Setup, plan: SweepPlan) -> dict[str, Any]:
    """What a reader of the store needs to know besides its coordinates."""
    spec = first.spec
    code = print_spec(spec, start_file="<array>", map_file="<array>")
    return {
        "cadsl_version": __version__,
        "spec": first.text or code,
        "first_setting": code,
        "params": {name: value for name, value in spec.params if name not in plan.axes},
        "states": list(spec.automaton.states.values),
        "rules": [rule.name for rule in spec.automaton.rules],
        **({"layers": list(plan.layers)} if plan.layers else {}),
    }


def _fill(store: Store, plan: SweepPlan, workers: int | None, scheduler: str | None) -> int:
    """Run the tasks that the store lacks, and return how many runs it had already."""
    resumed = 0
    with show_progress("Sweeping", prod(plan.shape) * plan.samples) as bar:

        def keep(task: SweepTask, chunks: dict[str, bytes] | None = None) -> None:
            for key, chunk in (chunks or {}).items():
                store.write(key, chunk)
            bar.advance(task.runs)

        def list_pending() -> Iterator[SweepTask]:
            nonlocal resumed
            for task in plan.tasks():
                if store.has(task):
                    resumed += task.runs
                    bar.advance(task.runs)
                else:
                    yield task

        if scheduler is None:
            workers = workers or (1 if plan.has_light_tasks else None)
            run_locally(
                lambda t, on_step: run_task(t, store.write, on_step), list_pending(), keep, workers
            )
        else:
            run_on_cluster(collect_chunks, list_pending(), keep, scheduler)
    return resumed
