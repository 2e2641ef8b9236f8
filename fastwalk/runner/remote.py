"""Running a task in another process, which hands it back whenever it is due to be saved.

A job travels in two pieces. Its graphs, or the visits to replay, may be large and are shared by
many experiments. The rest is small, and holds any plug-in as source.
"""

import dataclasses
import functools
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

import cloudpickle

from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.engine.sources import Source
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.runner.pools import Pool
from fastwalk.runner.saving import resumed
from fastwalk.runner.tasks import Task, TaskResult


class LargeFields(NamedTuple):
    """Those of an experiment."""

    graph: Graph
    replay: Source | None
    then: tuple[Graph, ...]

    @classmethod
    def of(cls, task: Task) -> "LargeFields":
        return cls(*(getattr(task.job.experiment, name) for name in cls._fields))


class Processes(Pool):
    """An executor that isn't Dask's. It can't be told to keep a graph, so each task carries one."""

    _latest: tuple[LargeFields | None, bytes] = None, b""  # Many tasks in a row share these.

    def submit(self, task: Task) -> Future[TaskResult]:
        if self._latest[0] != (large := LargeFields.of(task)):
            self._latest = large, cloudpickle.dumps(large)
        return self._executor.submit(_unpack_and_run, self._latest[1], pack(task))


def pack(task: Task) -> bytes:
    """All that a worker needs to go on with a task, but for its large fields."""
    fields = _pack_job(task.job), task.seeds, task.width, task.take_state(), task.interval
    return bytes(cloudpickle.dumps(fields))


def run_task(large: LargeFields, packed: bytes) -> TaskResult:
    """Run a task until it is finished, or until it is due to be saved."""
    packed_job, seeds, width, state, seconds = cloudpickle.loads(packed)
    simulation = resumed(_unpack_job(LargeFields(*large), packed_job), seeds, width, state)
    del state  # The simulation has its own copy, and a state can be large.
    began, due = simulation.epochs_done, time.monotonic() + seconds
    while not simulation.finished:
        simulation.advance()
        if time.monotonic() >= due and not simulation.finished:
            return TaskResult(simulation.state(), False, began, simulation.epochs_done)
    return TaskResult(simulation.rows, True, began, simulation.epochs_done)


def _unpack_and_run(large: bytes, packed: bytes) -> TaskResult:
    return run_task(_unpack_large(large), packed)


_unpack_large = functools.lru_cache(maxsize=1)(cloudpickle.loads)


@functools.lru_cache(maxsize=1)  # A job's tasks are sent one after another.
def _pack_job(job: Job) -> bytes:
    experiment = job.experiment
    fields = _fields(experiment, *LargeFields._fields), _fields(job, "experiment")
    return bytes(cloudpickle.dumps((*fields, experiment.fingerprint)))


def _fields(value: Any, *left_out: str) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if name not in left_out}


@functools.lru_cache(maxsize=4)
def _unpack_job(large: LargeFields, packed_job: bytes) -> Job:
    own, settings, fingerprint = cloudpickle.loads(packed_job)
    experiment = Experiment(**large._asdict(), **own)
    if experiment.fingerprint != fingerprint:
        raise FastwalkError(
            f"a worker would compute other numbers for {experiment.policy_name} on "
            f"{experiment.graph_name} than this process. Install the same fastwalk on each."
        )
    return Job(experiment, **settings)
