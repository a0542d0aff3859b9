"""Memory, threads and processes."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from cadsl.engine import reference
from cadsl.engine.native.backend import advance, advance_with
from cadsl.engine.native.codegen import memory, threads
from cadsl.engine.native.strategy import make_choice
from cadsl.engine.native.target import detect_host
from cadsl.model.errors import CadslError
from cadsl.model.program import lower
from tests.native.agreement import (
    EVERY_FAMILY,
    LOWERINGS,
    assert_same_world,
    generator,
    use_random_tiling,
)
from tests.native.guards import guarded, posix
from tests.random_rules import random_automaton, random_world


def guarded_copy(array, at_end):
    if array is None:
        return None
    copy = guarded(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def case(family, seed, dims=None):
    rng = generator(family, seed)
    automaton = random_automaton(rng, family, dims)
    return lower(automaton), random_world(rng, automaton)


@posix
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("family", EVERY_FAMILY)
def test_kernels_stay_within_their_buffers(family, at_end, monkeypatch):
    program, plain = case(family, 2, dims=2) if at_end else case(family, 3, dims=3)
    plain = replace(plain, places=plain.resolve_places())
    expected, frames = reference.advance(program, plain, 3, record=True)
    names = "cells", "previous", "allocation", "places"
    world = replace(plain, **{name: guarded_copy(getattr(plain, name), at_end) for name in names})
    monkeypatch.setattr(memory, "allocate", partial(guarded, at_end=at_end))
    for tiled in (False, True):
        if tiled:
            use_random_tiling(monkeypatch, generator(family, at_end))
        for choice in filter(None, (make_choice(program, detect_host(), way) for way in LOWERINGS)):
            monkeypatch.setattr(memory, "_kept", threading.local())
            choice = choice._replace(data=guarded_copy(choice.data, at_end))
            found, recorded = advance_with(choice, program, world, 3, record=True)
            np.testing.assert_array_equal(recorded, frames)
            assert_same_world(found, expected)
    for name in names:
        np.testing.assert_array_equal(getattr(world, name), getattr(plain, name))


@pytest.mark.parametrize("family", ["memory", "allocated", "sequential"])
def test_arrays_may_be_strided_read_only_and_big_endian(family):
    program, world = case(family, 2, dims=2)

    def awkward(array):
        odd = np.repeat(array.astype(">i2"), 2, axis=-1)[..., ::2]
        odd.flags.writeable = False
        return odd

    planes = {n: getattr(world, n) for n in ("cells", "previous", "allocation")}
    odd = replace(world, **{n: awkward(plane) for n, plane in planes.items() if plane is not None})
    assert_same_world(advance(program, odd, 2)[0], reference.advance(program, world, 2)[0])


def test_calls_from_several_threads_keep_apart(monkeypatch):
    use_random_tiling(monkeypatch, np.random.default_rng(4))
    cases = [case(family, 9, dims=2) for family in ("counts", "chance", "wide", "second_order")]
    expected = [reference.advance(*pair, 20)[0] for pair in cases]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda pair: advance(*pair, 20)[0], cases * 10))
    for world, wanted in zip(found, expected * 10, strict=True):
        assert_same_world(world, wanted)


@pytest.mark.parametrize("family", ["chance", "sequential"])
def test_results_do_not_depend_on_the_threads(family, monkeypatch):
    program, world = case(family, 1, dims=2)
    rng, found = np.random.default_rng(0), []
    world = replace(world, cells=rng.integers(2, size=(3, 1, 301, 257), dtype=np.uint8))
    for count in ("1", "2", "7"):
        monkeypatch.setenv("CADSL_THREADS", count)
        assert threads.count_threads() == int(count)
        found.append(advance(program, world, 40 if family == "chance" else 1)[0])
    assert_same_world(found[1], found[0])
    assert_same_world(found[2], found[0])


@pytest.mark.parametrize("text", ["0", "-1", "many"])
def test_a_bad_number_of_threads_is_refused(text, monkeypatch):
    monkeypatch.setenv("CADSL_THREADS", text)
    with pytest.raises(CadslError, match="CADSL_THREADS"):
        threads.count_threads()


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_compiles_and_uses_threads_of_its_own():
    def meet():
        threads.run_together(partial(threading.Barrier(2).wait, 20), 2)

    def child():
        meet()
        pair = case("code", 77)
        assert_same_world(advance(*pair, 2)[0], reference.advance(*pair, 2)[0])

    meet()
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_work_is_done_alone_when_no_helper_can_be_started(monkeypatch):
    closed, done = ThreadPoolExecutor(), []
    closed.shutdown()
    monkeypatch.setattr(threads, "_get_pool", lambda _: closed)
    threads.run_together(lambda: done.append(True), 4)
    assert done == [True]


@pytest.mark.parametrize(("limit", "most"), [("150000 100000\n", 2), ("max 100000\n", 64)])
def test_a_container_gets_no_more_threads_than_its_quota(limit, most, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(threads, "_CPU_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("CADSL_THREADS", raising=False)
    assert threads.count_threads() == most
