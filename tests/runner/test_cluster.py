"""Real Dask workers, in processes of their own on loopback."""

import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from fastwalk import run
from fastwalk.engine import job
from fastwalk.engine.cpu import Driver
from fastwalk.engine.experiment import Experiment
from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.results import load
from fastwalk.results.store import FileStore
from fastwalk.runner import pools, saving, tasks
from fastwalk.runner.tasks import Task, TaskSize
from tests.common import PLUG_IN, assert_same, cli, on_ring, wait_until

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

SMALL = {"epochs": 200, "seeds": 50, "checkpoints": 8, "record": ["plays", "realised"]}
DYING = """
import os
from fastwalk.runner import pools
pools.advance = lambda *_, exit=os._exit: exit(1)
"""


def start_scheduler(**options):
    return distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        protocol="tcp",
        silence_logs=50,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client, and the processes of two workers that start in an empty folder."""
    with start_scheduler() as local, distributed.Client(local, set_as_default=False) as client:
        command = [
            *(sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address),
            *("--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"),
            *("--dashboard-address", "127.0.0.1:0"),
        ]
        folder = tmp_path_factory.mktemp("workers")
        workers = [subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) for _ in "ab"]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture(scope="module")
def sharing(tmp_path_factory):
    """A plug-in whose lanes all advance one counter."""
    path = tmp_path_factory.mktemp("sharing") / "sharing.py"
    path.write_text(PLUG_IN.replace("return s[lane]", "s[0] += 1\n        return s[0] % 9"))
    return f"{path}:Fixed"


def test_an_address_a_client_and_its_executor_match_threads(cluster, out):
    client, _ = cluster
    truth = run("ring", **SMALL)
    words = "-T 200 -n 50 --checkpoints 8 --record plays --record realised".split()  # noqa: SIM905
    result = cli("run", "ring", *words, "-o", out, "--scheduler", client.scheduler.address)
    assert result.exit_code == 0, result.output
    assert_same(load(out), truth)
    assert_same(run("ring", executor=client, **SMALL), truth)
    assert_same(run("ring", executor=client.get_executor(), **SMALL), truth)


def test_a_graph_is_sent_once_for_all_its_tasks(cluster, monkeypatch):
    client, _ = cluster
    sent, submit = [], client.submit

    def spy(function, *arguments, **options):
        sent.append(sum(len(part) for part in arguments if isinstance(part, bytes)))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", spy)
    run("ring:nodes=150", executor=client, **SMALL)
    assert len(sent) > 2 and sum(size > 5000 for size in sent) == 1


def test_a_killed_worker_changes_no_number(cluster, out, monkeypatch):
    client, workers = cluster
    options = {"epochs": 2000, "seeds": 320, "checkpoints": 8}
    truth, write = run("ring", "ucb", **options), FileStore.write

    def kill_and_write(*arguments):
        workers[0].kill()
        write(*arguments)

    monkeypatch.setattr(job, "width", lambda *_: 16)
    monkeypatch.setattr(pools, "REMOTE", TaskSize(0, 1))
    monkeypatch.setattr(FileStore, "write", kill_and_write)  # at the first of 20 tasks to finish
    assert_same(run("ring", "ucb", executor=client, out=out, **options), truth)
    wait_until(lambda: len(client.nthreads()) == 1)


class Preempting:
    """A Dask executor's `submit`, which loses the turns that `dies` picks and runs the others."""

    def __init__(self, monkeypatch, dies):
        self.dies, self.turns, self.epochs = dies, [], 0
        monkeypatch.setattr(distributed.cfexecutor.ClientExecutor, "submit", self)
        monkeypatch.setattr(Driver, "advance", lambda driver: self.advance(driver))

    def advance(self, driver):
        self.epochs += 20
        driver.run(driver.epoch + 20)

    def __call__(self, function, large, packed, seconds):
        self.turns.append(seconds)
        future = Future()
        if self.dies(self):
            future.set_exception(distributed.KilledWorker("task", None, 3))
        else:
            future.set_result(function(large.result(), packed, 0))
        return future


def test_a_task_that_makes_headway_outlasts_any_number_of_deaths(cluster, monkeypatch):
    options = SMALL | {"seeds": 1}
    truth = run("ring", "ucb", **options)
    there = Preempting(monkeypatch, dies=lambda there: there.turns[-1] > 2)
    assert_same(run("ring", "ucb", executor=cluster[0], **options), truth)
    assert there.epochs == 200 and sum(seconds > 2 for seconds in there.turns) > 3


def test_a_task_that_kills_its_workers_ends_the_run(cluster, monkeypatch):
    there = Preempting(monkeypatch, dies=lambda there: there.epochs == 60)
    with pytest.raises(FastwalkError, match="died again and again on ucb, before it could make"):
        run("ring", "ucb", executor=cluster[0], **SMALL | {"seeds": 1})
    assert there.turns == [60] * 4 + [60 / 16, 60 / 256]


@pytest.mark.filterwarnings("ignore:the cluster has no worker")
def test_dask_giving_up_on_a_task_does_not_end_the_run():
    """The scheduler is told to forgive no death, and a worker dies with its first task."""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        start_scheduler(threads_per_worker=1) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        local.scale(1)
        client.wait_for_workers(1, timeout=120)
        first = client.run(os.getpid)
        client.run(exec, DYING)  # Its nanny then starts another, without this.
        assert_same(run("ring", "ucb", executor=client, **SMALL), run("ring", "ucb", **SMALL))
        assert client.run(os.getpid) != first


def test_workers_need_neither_the_graph_file_nor_the_plug_in(cluster, tmp_path, site, monkeypatch):
    client, _ = cluster
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUG_IN)
    there = run("site.csv", "mine.py:Fixed:node=2", executor=client, **SMALL)
    assert (there[0].rows("plays") == [0, 0, 200]).all()
    with pytest.raises(FastwalkError, match="Fixed"):
        run("ring", "mine.py:Fixed:node=99", executor=client, **SMALL)


def test_a_worker_with_other_numerics_is_refused(monkeypatch):
    task = Task(on_ring(100), 0, range(2), range(2), 9)
    packed = pools.pack(task)
    monkeypatch.setattr(Experiment, "fingerprint", "another")
    with pytest.raises(FastwalkError, match="Install the same fastwalk"):
        pools.advance_packed(pools.large_fields(task), packed, 1)


def test_checks_run_wherever_the_work_does(cluster, sharing):
    for options in {}, {"checked": True}, {"executor": cluster[0]}:
        with pytest.raises(FastwalkError, match="differently alone and beside others"):
            run("ring", sharing, **SMALL, **options)
    with pytest.raises(FastwalkError, match=r"(?i)cuda|gpu"):
        run("ring", "ucb", executor=cluster[0], device="cuda", delay=3, **SMALL)


def test_phases_and_late_feedback_go_to_workers_between_saves(cluster, out, monkeypatch):
    options = SMALL | {"then": "ring:best=4", "period": 70, "delay": 3, "record": ["dynamic"]}
    options |= {"epochs": 20_000, "seeds": 16}
    saves, save = [], saving.SavedStates.save
    monkeypatch.setattr(tasks.Task, "turn_seconds", 0)
    monkeypatch.setattr(
        saving.SavedStates, "save", lambda *a, **k: (saves.append(1), save(*a, **k))
    )
    there = run("ring", "ucb", executor=cluster[0], out=out, **options)
    assert saves
    assert_same(there, run("ring", "ucb", **options))


def test_a_pool_of_processes_matches_threads_and_makes_their_checks(sharing):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert_same(run("ring", executor=executor, **SMALL), run("ring", **SMALL))
        with pytest.raises(FastwalkError, match="differently alone and beside others"):
            run("ring", sharing, executor=executor, **SMALL)


@pytest.mark.parametrize("port", ["closed", "mute", "mistyped"])
def test_an_unreachable_scheduler_is_a_clear_error(out, monkeypatch, port):
    monkeypatch.setattr("fastwalk.runner.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if port == "mute":
            own.listen()
        address = f"{'tpc' if port == 'mistyped' else 'tcp'}://127.0.0.1:{own.getsockname()[1]}"
        result = cli("run", "ring", "-o", out, "--scheduler", address)
    assert result.exit_code == 1
    assert f"can't reach a Dask scheduler at {address}" in result.stderr
    assert not out.exists()


def test_a_cluster_without_workers_is_said_and_a_lost_scheduler_ends_the_run(out, monkeypatch):
    monkeypatch.setattr("fastwalk.runner.cluster.CONNECT_SECONDS", 1)
    with ThreadPoolExecutor(1) as aside, pytest.warns(FastwalkWarning, match="no worker"):
        with start_scheduler() as local:
            running = aside.submit(run, "ring", scheduler=local.scheduler_address, out=out, **SMALL)
            wait_until(lambda: running.done() or out.exists())
        with pytest.raises(FastwalkError, match="lost the Dask scheduler"):
            running.result(timeout=60)


def test_workers_that_arrive_after_the_start_all_get_tasks(out, monkeypatch):
    sizes, write = [], FileStore.write
    monkeypatch.setattr(FileStore, "write", lambda *a: (sizes.append(len(a[2])), write(*a)))
    options = SMALL | {"seeds": 96}
    with (
        ThreadPoolExecutor(1) as aside,
        pytest.warns(FastwalkWarning, match="no worker"),
        start_scheduler(processes=False, threads_per_worker=8) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        running = aside.submit(run, "ring", "ucb", executor=client, out=out, **options)
        wait_until(lambda: running.done() or out.exists())
        local.scale(2)
        assert_same(running.result(timeout=120), run("ring", "ucb", **options))
    assert sizes == [6] * 16
