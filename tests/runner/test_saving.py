"""Blocks under way are saved, and go on with the very numbers of an unbroken run."""

import contextlib
import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pytest

from fastwalk import FastwalkError, FastwalkWarning, load, merge, run
from fastwalk.engine import cpu
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import Simulation
from fastwalk.runner import saving, tasks
from tests.common import assert_same, finished, wait_until

SMALL = {"epochs": 400, "seeds": 6, "checkpoints": 7, "record": ["plays", "realised"], "threads": 1}


class Elsewhere(Executor):
    """Stands for other processes: it gets and returns what they would, and runs it at once."""

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class Steps:
    """Makes every advance 50 epochs, counts them, and interrupts the run after `limit`."""

    def __init__(self, monkeypatch):
        self.epochs, self.limit = 0, np.inf
        real = Simulation.advance

        def advance(simulation):
            if self.epochs >= self.limit:
                raise KeyboardInterrupt
            done = real(simulation)
            self.epochs += done
            return done

        def fifty(driver):
            driver.run(min(driver.epoch + 50, driver.job.epochs))

        monkeypatch.setattr(cpu.Driver, "advance", fifty)
        monkeypatch.setattr(Simulation, "advance", advance)
        monkeypatch.setattr(tasks, "TURN_SECONDS", 0)
        monkeypatch.setattr(tasks, "_RUN_PER_SAVE", 0)

    def stop_after(self, epochs, *arguments, **options):
        self.limit = self.epochs + epochs
        with pytest.raises(KeyboardInterrupt):
            run(*arguments, **(SMALL | options))
        self.epochs, self.limit = 0, np.inf


@pytest.fixture
def steps(monkeypatch):
    return Steps(monkeypatch)


def saved(out):
    return sorted(out.with_name(f".{out.name}.underway").glob("*.npz"))


def leftovers(out):
    return [path.name for path in out.parent.glob(".*") if path.suffix != ".lock"]


@pytest.mark.parametrize("executor", [None, Elsewhere()], ids=["threads", "elsewhere"])
@pytest.mark.parametrize(
    "options",
    [
        {"policies": "ucb"},
        {"policies": "exp-weights", "adversary": "gaussian-exit", "delay": 7, "batch": 3},
        {"policies": "greedy", "then": "ring:best=4", "period": 70, "record": ["dynamic", "best"]},
    ],
    ids=["plain", "late", "phases"],
)
def test_a_run_that_is_always_stopped_ends_and_does_no_epoch_twice(out, steps, options, executor):
    options = SMALL | options
    truth, steps.epochs = run("ring", **options), 0
    for stops in itertools.count():
        steps.limit = steps.epochs + 900
        with contextlib.suppress(KeyboardInterrupt):
            results = run("ring", out=out, executor=executor, **options)
            break
        assert len(saved(out)) == 1 and stops < 9
    assert_same(results, truth)
    assert (stops, steps.epochs) == (2, 6 * 400) and not leftovers(out)


def test_saved_blocks_outlast_more_seeds_threads_and_experiments(out, steps):
    steps.stop_after(900, "ring", "ucb", out=out)
    run("ring", "greedy", out=out, **SMALL)
    more, steps.epochs = SMALL | {"seeds": 9, "threads": 3}, 0
    results = run("ring", ["greedy", "ucb"], out=out, **more)
    assert steps.epochs == (3 + 9) * 400 - 900 and not leftovers(out)
    assert_same(results, run("ring", ["greedy", "ucb"], **more))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "has the root seed 0, and this run"),
        ({"checkpoints": "linear:7"}, "checkpoints are at other epochs"),
        ({"record": ["covers"]}, "this run has records of .*covers"),
        ({"shard": "0/2"}, "has a whole run"),
    ],
)
def test_a_mistyped_command_cannot_take_over_saved_work(out, steps, change, message):
    steps.stop_after(900, "ring", "ucb", out=out)
    with pytest.raises(FastwalkError, match=message):
        run("ring", "ucb", out=out, **(SMALL | change))
    run("ring", "ucb", out=out, **SMALL)
    assert steps.epochs == 6 * 400 - 900 and not leftovers(out)


def test_an_ordinary_object_is_never_saved(out, steps, monkeypatch):
    monkeypatch.setattr(Job, "is_ordinary", True)
    steps.stop_after(900, "ring", "ucb", out=out)
    assert not leftovers(out)


def test_a_shard_goes_on_too(tmp_path, steps, out):
    paths = [tmp_path / "0.h5", tmp_path / "1.h5"]
    for index, path in enumerate(paths):
        steps.stop_after(600, "ring", "ucb", out=path, shard=(index, 2))
        run("ring", "ucb", out=path, shard=(index, 2), **SMALL)
        assert steps.epochs == 3 * 400 - 600
    assert_same(merge(paths, out), run("ring", "ucb", **SMALL))


@pytest.mark.parametrize(
    "change",
    [{"checkpoints": "linear:7", "replace": True}, {"playable": ["1", "2"]}, {"overwrite": True}],
    ids=lambda change: next(iter(change)),
)
def test_an_outdated_state_only_costs_a_restart(out, steps, change):
    steps.stop_after(900, "ring", "ucb", out=out)
    results = run("ring", "ucb", out=out, **(SMALL | change))
    assert steps.epochs == results.seeds * 400 and not leftovers(out)
    assert_same(results, run("ring", "ucb", **(SMALL | change)))


def test_a_state_from_other_code_is_not_used(out, steps, monkeypatch):
    steps.stop_after(900, "ring", "ucb", out=out)
    monkeypatch.setattr(saving.cache, "sources_digest", lambda _: "upgraded")
    monkeypatch.setattr(Simulation, "restore", None)
    monkeypatch.setattr(cpu.Driver, "advance", lambda driver: driver.run(400))
    run("ring", "ucb", out=out, **SMALL)
    assert not leftovers(out)


def test_a_damaged_state_only_costs_a_restart_and_runs_no_code(out, steps, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    truth = run("ring", "ucb", **SMALL)
    steps.stop_after(900, "ring", "ucb", out=out)
    (path,), unfinished = saved(out), out.read_bytes()
    whole, arrays = path.read_bytes(), dict(np.load(path))
    np.savez(path, **arrays | {"clock": np.array([Trap()])})
    versions = [path.read_bytes(), b"", whole[: len(whole) // 2]]
    for place in range(0, len(whole), len(whole) // 12):
        versions.append(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
    with pytest.warns(FastwalkWarning, match="damaged, so its seeds start again"):
        for version in versions:
            out.write_bytes(unfinished)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(version)
            assert_same(run("ring", "ucb", out=out, **SMALL), truth)
            assert not leftovers(out)
    assert not (tmp_path / "sprung").exists()


def test_a_failure_to_save_is_a_warning(out, steps, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "savez", full)
    with pytest.warns(FastwalkWarning, match="No space left on device. A stop would lose them"):
        assert_same(run("ring", "ucb", out=out, **SMALL), run("ring", "ucb", **SMALL))
    assert not leftovers(out)


def test_a_slow_save_is_made_less_often(out, steps, monkeypatch):
    now, saves, savez = [0.0], [], np.savez

    def slow(*given, **arrays):
        now[0] += 3
        saves.append(now[0])
        savez(*given, **arrays)

    def ten_seconds(driver):
        now[0] += 10
        driver.run(driver.epoch + 4)

    monkeypatch.undo()
    monkeypatch.setattr(cpu.Driver, "advance", ten_seconds)
    monkeypatch.setattr(np, "savez", slow)
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    run("ring", "ucb", out=out, progress=False, **SMALL)
    assert saves == [63, 366, 669, 972]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("start", "sent", "status"),
    [
        ("fastwalk.cli.main({words})", signal.SIGTERM, 143),
        ("fastwalk.run('ring', 'greedy', out={out!r}, **{options})", signal.SIGTERM, -15),
    ],
    ids=["command", "python"],
)
def test_sigterm_saves_every_block(out, start, sent, status):
    options = {"epochs": 4_000_000_000, "seeds": 4, "threads": 2}
    words = ["run", "ring", "-p", "greedy", "-o", str(out)]
    words += [f"--{key}={value}" for key, value in options.items()]
    script = (
        "import fastwalk.cli; from fastwalk.engine.simulation import Simulation as S\n"
        "real, seen = S.advance, set()\n"
        "def advance(self):\n"
        "    if self.epochs_done > 1e7 and self not in seen: seen.add(self); print(flush=True)\n"
        "    return real(self)\n"
        "S.advance = advance\n" + start.format(words=words, out=str(out), options=options)
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", script], **pipes)
    try:
        assert process.stdout.read(2) == "\n\n"
        process.send_signal(sent)
        wait_until(lambda: saved(out) or process.poll())
        process.send_signal(sent)  # as Slurm and `timeout` may
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode in (status, -sent) and "Traceback" not in errors
    assert len(saved(out)) == 2 and finished(out) == 0 and len(load(out)) == 1
    assert all(np.load(path)["clock"].any() for path in saved(out))
