"""Whatever stops a run, its file opens, counts only whole seeds, and resumes exactly."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

from fastwalk import files, run
from fastwalk.engine import job as sizing
from fastwalk.errors import FastwalkError
from fastwalk.results import load, store, writer
from fastwalk.runner import pools
from fastwalk.runner.tasks import TaskSize
from tests.common import (
    assert_same,
    before_each_task,
    cli,
    cli_json,
    finished,
    spawn,
    wait_until,
)

SMALL = {"epochs": 50, "checkpoints": 5, "record": ["plays", "reward"], "threads": 1}
POLICIES = ["greedy", "ucb"]
EXAMPLE = Path(__file__).parents[2] / "examples" / "tuning.toml"

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def small_tasks(monkeypatch):
    """Four seeds to a task, each synced on its own."""
    monkeypatch.setattr(sizing, "width", lambda *_: 4)
    monkeypatch.setattr(pools, "LOCAL", TaskSize(0, 1))
    monkeypatch.setattr(writer, "SYNC_BYTES", 1)


def drafts(path):
    return list(path.parent.glob(".*.draft"))


def assert_true_so_far(path, truth):
    with h5py.File(path) as file:
        assert file["regret"].shape[:2] == file["done"].shape
    for outcome, whole in zip(load(path), truth, strict=False):
        done = outcome.done()
        for quantity in ("regret", *truth.record):
            expected = whole.rows(quantity)[: len(done)][done]
            np.testing.assert_array_equal(outcome.rows(quantity), expected)


def before_each_write(monkeypatch, look):
    """Call `look` before every write, sync and rename, and halfway through each write."""

    def watch(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (look(), real(*given))[1])

    def in_halves(file, offset, data, write=writer.write_at):
        data = data.cast("B")
        half = len(data) // 2
        write(file, offset, data[:half])
        look()
        write(file, offset + half, data[half:])

    monkeypatch.setattr(writer, "write_at", in_halves)
    watch(writer, "write_at")
    watch(os, "fsync")
    watch(Path, "replace")


def test_stopped_before_each_write_of_a_run_and_its_extension(out, small_tasks, monkeypatch):
    truth = run("ring", POLICIES, seeds=8, **SMALL)
    states = {}
    with monkeypatch.context() as patch:
        before_each_write(patch, lambda: out.exists() and states.setdefault(out.read_bytes()))
        run("ring", "greedy", seeds=6, out=out, **SMALL)
        run("ring", POLICIES, seeds=8, out=out, **SMALL)

    assert len(states) > 30
    counts = set()
    for state in states:
        out.write_bytes(state)
        out.with_name(".out.h5.0123abcd.draft").write_bytes(b"half a draft")
        assert_true_so_far(out, truth)
        counts.add(finished(out))
        assert_same(run("ring", POLICIES, seeds=8, out=out, **SMALL), truth)
    assert (min(counts), max(counts)) == (0, 16)
    run("ring", POLICIES, seeds=9, out=out, **SMALL)
    assert not drafts(out)


def test_rows_are_synced_before_their_flags_are_written(out, small_tasks, monkeypatch):
    events, write, sync = [], writer.RowWriter._write, files.sync

    def noted(row_writer, array, *given):
        events.append("flags" if array == "done" else "rows")
        write(row_writer, array, *given)

    monkeypatch.setattr(writer.RowWriter, "_write", noted)
    monkeypatch.setattr(files, "sync", lambda file: (events.append("sync"), sync(file)))
    run("ring", POLICIES, seeds=8, out=out, **SMALL)
    pairs = set(itertools.pairwise(events))
    assert ("sync", "flags") in pairs
    assert ("rows", "flags") not in pairs
    assert events[-1] == "sync"


def test_a_disk_that_fills_at_any_write_loses_nothing(out, small_tasks, monkeypatch):
    truth = run("ring", POLICIES, seeds=8, **SMALL)
    run("ring", "greedy", seeds=4, out=out, **SMALL)
    begun, calls, room = out.read_bytes(), 0, None

    def fill():
        nonlocal calls
        calls += 1
        if room is not None and calls > room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before_each_write(monkeypatch, fill)
    run("ring", POLICIES, seeds=8, out=out, **SMALL)
    for room in range(0, calls, 3):  # noqa: B007
        out.write_bytes(begun)
        calls = 0
        with pytest.raises(FastwalkError, match=r"can't write .*No space left"):
            run("ring", POLICIES, seeds=8, out=out, **SMALL)
        assert finished(out) >= 4
        assert_true_so_far(out, truth)
        assert not drafts(out)


@posix
def test_a_real_limit_on_file_size_is_one_clear_line(out):
    import resource

    run("ring", "greedy", seeds=4, epochs=50, out=out)
    before = out.read_bytes()
    process = spawn(
        *("run", "ring", "-p", "greedy", "-T", 50, "-n", 100_000, "-o", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, 1 << 22)),
    )
    _, errors = process.communicate()
    assert process.returncode == 1
    assert errors.startswith("Error: can't write") and errors.count("\n") == 1
    assert out.read_bytes() == before


@pytest.mark.parametrize(("graph", "count"), [("ring", 60), ("ring:nodes=20000", 6)])
def test_the_room_claimed_beforehand_is_enough_and_the_rest_is_given_back(
    out, monkeypatch, graph, count
):
    claimed, claim = [], writer._claim
    monkeypatch.setattr(writer, "_claim", lambda *given: (claimed.append(given[1]), claim(*given)))
    monkeypatch.setattr("fastwalk.runner.work.Work._dispatch", lambda *_: None)
    monkeypatch.setattr("fastwalk.runner.work.compile_and_check", lambda *_: None)
    policies = [f"ucb:scale={scale}" for scale in range(1, count)]
    run(graph, policies, seeds=1, checkpoints=1, record=["plays", "covers"], out=out)
    assert claimed[0] / 3 < out.stat().st_size < claimed[0]


def test_too_little_disk_is_refused_before_any_work(out, monkeypatch):
    usage = shutil.disk_usage(out.parent)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(FastwalkError, match=r"needs 16.\d MB of free disk space, but 1 MB is free"):
        run("ring", seeds=10_000, out=out)
    assert not out.exists()


@posix
def test_readers_a_second_writer_and_kill_9(out, tmp_path):
    spec = tmp_path / "sweep.toml"
    text = 'graphs = "ring"\npolicies = "ucb"\nepochs = 10_000\ncheckpoints = 4\nseeds = '
    spec.write_text(text + "500_000")
    process = spawn("sweep", spec, "-o", out, "--threads", 1)
    try:
        wait_until(lambda: finished(out))
        process.send_signal(signal.SIGSTOP)  # so that the readers can agree on a count
        os.waitpid(process.pid, os.WUNTRACED)
        with xr.open_dataset(out) as dataset, h5py.File(out):
            seen, live = int(dataset["done"].sum()), load(out)
            assert cli_json("summary", out)[0]["seeds"] == seen
            second = cli("sweep", spec, "-o", out, "--overwrite")
            assert second.exit_code == 1 and "another run is writing" in second.stderr
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: len(final := live[0].final()) > seen and final.all())
    finally:
        process.kill()
        process.communicate()

    seeds = np.flatnonzero(live[0].done())[-1] + 300
    spec.write_text(text + str(seeds))
    assert cli("sweep", spec, "-o", out).exit_code == 0
    unbroken = run("ring", "ucb", epochs=10_000, checkpoints=4, seeds=seeds)
    np.testing.assert_array_equal(live[0].rows(), unbroken[0].rows())


@posix
def test_ctrl_c_ends_a_long_block_and_keeps_what_is_finished(out, tmp_path):
    spec = tmp_path / "sweep.toml"
    spec.write_text('graphs = "ring"\npolicies = "ucb"\nseeds = 64\nepochs = [100, 4e9]\n')
    process = spawn(
        *("sweep", spec, "-o", out, "--threads", 2),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        wait_until(lambda: finished(out) == 64)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)  # the block itself would take many minutes
    except subprocess.TimeoutExpired:
        process.kill()
        raise
    assert process.returncode == 130
    assert "Interrupted" in errors and "Traceback" not in errors
    assert list(load(out).summary()["seeds"]) == [64, 0]


@posix
@pytest.mark.parametrize("words", [["run", "ring"], ["sweep", str(EXAMPLE), "--dry-run"]])
def test_ctrl_c_does_not_wait_for_the_compiler(words):
    script = (
        "import signal, time, fastwalk.engine.simulation as e; from fastwalk.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def compile(*_):\n"
        "    try: signal.pthread_kill(MAIN, signal.SIGINT); time.sleep(600)\n"
        "    except KeyboardInterrupt: time.sleep(600)  # as LLVM's callbacks swallow it\n"
        "import threading; MAIN = threading.get_ident(); e.compile_and_check = compile\n"
        f"main({words})"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr[:11]) == (130, b"Interrupted")


def test_an_interruption_keeps_seeds_that_were_not_yet_synced(out, small_tasks, monkeypatch):
    truth = run("ring", "greedy", seeds=40, **SMALL)
    monkeypatch.setattr(writer, "SYNC_BYTES", 1e99)
    monkeypatch.setattr(store, "SYNC_SECONDS", 1e99)

    def interrupt(job, seeds):
        if seeds.start >= 12:
            time.sleep(0.01)
            raise KeyboardInterrupt

    before_each_task(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run("ring", "greedy", seeds=40, out=out, **SMALL)
    assert finished(out) == 12
    assert_true_so_far(out, truth)
