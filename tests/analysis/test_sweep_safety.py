"""Stores survive kills, other sweeps and lost workers, and never depend on who ran them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import field, make_dataclass

import pytest

import cadsl
from cadsl.model.automaton import Update
from cadsl.sweeps import scheduling
from cadsl.sweeps.fingerprint import compute_fingerprint
from cadsl.sweeps.store import Store

SPEC = """states 2
grid 48 periodic
param p = 0.5
rule r = wolfram 30
update async p
measure m = mean(self)
steps 60
"""
OPTIONS = {"set": {"p": "0.01..1:0.01"}, "samples": 20}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def chunks(store):
    return len(list(store.glob("diagrams/c.*")))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextmanager
def started(*command, **options):
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    store = tmp_path_factory.mktemp("undisturbed") / "s.zarr"
    cadsl.parse(SPEC).sweep(output=store, workers=1, **OPTIONS)
    return contents(store)


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_bytes_on_more_workers(tmp_path, undisturbed):
    (tmp_path / "s.ca").write_text(SPEC)
    store, unfinished = tmp_path / "s.zarr", tmp_path / "s.zarr.partial"
    command = ["sweep", tmp_path / "s.ca", "--set=p=0.01..1:0.01", "--samples=20", "-o", store]
    with started("cadsl", *command) as first:
        wait_for(lambda: chunks(unfinished) > 5)
        first.send_signal(signal.SIGSTOP)
        with pytest.raises(cadsl.CadslError, match="in use by another sweep"):
            cadsl.parse(SPEC).sweep(output=store, **OPTIONS)
    assert not store.exists()

    with pytest.raises(cadsl.CadslError, match="seed 0, not 1"):
        cadsl.parse(SPEC).sweep(output=store, seed=1, **OPTIONS)
    done = cadsl.parse(SPEC).sweep(output=store, workers=3, **OPTIONS)
    assert 0 < done.resumed < done.runs
    assert contents(store) == undisturbed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.ca", "s.zarr"]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:9], lambda b: b[:-1], lambda b: bytes(len(b))]
)
def test_a_damaged_chunk_is_made_again(tmp_path, damage):
    store, options = tmp_path / "s.zarr", {"set": {"p": "0.1,0.2,0.3"}}
    cadsl.parse(SPEC).sweep(output=store, **options)
    whole = contents(store)
    for key in ("diagrams/c.0.0.0.0", "m/c.2.0", "p/c/0", "step/c/0"):
        (store / key).write_bytes(damage(whole[key]))
    assert cadsl.parse(SPEC).sweep(output=store, **options).resumed == 1
    assert contents(store) == whole


def test_a_new_field_counts_only_away_from_its_default():
    listed = ("names", tuple, field(default_factory=tuple))
    fields = [("scheme", str), ("more", int, 0), ("rate", object, None), ("other", int, 0), listed]
    later = make_dataclass("Update", fields)
    assert compute_fingerprint(later("async")) == compute_fingerprint(Update("async"))
    changes = [{}, {"more": 1}, {"other": 1}, {"more": 2}, {"names": ("a",)}]
    assert len({compute_fingerprint(later("async", **change)) for change in changes}) == 5


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(tmp_path, undisturbed):
    from distributed import Client

    contact, store = tmp_path / "scheduler.json", tmp_path / "s.zarr"
    shared = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    shared += ["--scheduler-file", contact]
    scheduler = ["dask", "scheduler", "--port=0", *shared]
    worker = ["dask", "worker", "--no-nanny", "--nthreads=1", "--local-directory=.", *shared]
    where = {"cwd": tmp_path, "env": os.environ | {"CADSL_THREADS": "1"}}
    with (
        ThreadPoolExecutor() as pool,
        started(*scheduler, **where),
        started(*worker, **where) as doomed,
        started(*worker, **where),
    ):
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        sweeping = pool.submit(cadsl.parse(SPEC).sweep, output=store, scheduler=address, **OPTIONS)
        wait_for(lambda: sweeping.done() or chunks(tmp_path / "s.zarr.partial") > 5)
        doomed.kill()
        assert not sweeping.done(), sweeping.result()
        sweeping.result(timeout=120)
    assert contents(store) == undisturbed


def test_a_scheduler_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert cadsl.sweep(rules=204, init="single", size=4).means["density"] == [0.25]
    with pytest.raises(cadsl.CadslError, match=r"cadsl\[cluster\]"):
        cadsl.sweep(rules=30, scheduler="unused", output=tmp_path / "s.zarr")
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(scheduling, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(cadsl.CadslError, match=f"no Dask scheduler answers at {address}"):
            cadsl.sweep(rules=30, scheduler=address)


def test_a_full_disk_keeps_the_old_csv_and_what_was_done(tmp_path, monkeypatch):
    table, write, written = tmp_path / "m.csv", Store.write, []
    table.write_text("old")

    def until_full(store, key, chunk):
        written.append(key)
        if len(written) > 3:
            raise OSError(28, "No space left on device")
        write(store, key, chunk)

    options = {"rules": "0..7", "measure": "density", "output": table, "workers": 1}
    with monkeypatch.context() as patch, pytest.raises(cadsl.CadslError, match="No space left"):
        patch.setattr(Store, "write", until_full)
        cadsl.sweep(**options)
    assert table.read_text() == "old"
    assert cadsl.sweep(**options).resumed == 3
    assert len(table.read_text().splitlines()) == 9
    assert list(tmp_path.iterdir()) == [table]


def test_a_store_serves_only_its_own_settings(tmp_path):
    store = tmp_path / "s.zarr"
    cadsl.parse(SPEC).sweep(output=store)
    before = contents(store)
    assert cadsl.parse(f"Some prose.\n```ca\n{SPEC}```").sweep(output=store).resumed == 1
    others = [
        (SPEC.replace("30", "31"), {}), (SPEC.replace("0.5", "0.6"), {}),
        (SPEC.replace("mean", "total"), {}), (SPEC, {"boundary": "reflect"}), (SPEC, {"skip": 1}),
        (SPEC, {"samples": 2}), (SPEC, {"init": [0, 1] * 24}), (SPEC, {"measure": "density"}),
    ]  # fmt: skip
    for text, options in others:
        with pytest.raises(cadsl.CadslError, match="holds a sweep with"):
            cadsl.parse(text).sweep(output=store, **options)
    assert contents(store) == before


@pytest.mark.parametrize("name", ["s.zarr", "s.zarr.partial"])
@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("thesis.tex", "mine", "is no store"),
        ("zarr.json", '{"attributes": {}}', "is no store"),
        ("zarr.json", '{"attributes": {"cadsl_sweep": 2}}', "format 2"),
    ],
)
def test_another_folder_is_left_alone(tmp_path, name, file, text, said):
    (tmp_path / name).mkdir()
    (tmp_path / name / file).write_text(text)
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.sweep(rules=30, output=tmp_path / "s.zarr")
    assert contents(tmp_path) == {f"{name}/{file}": text.encode()}
