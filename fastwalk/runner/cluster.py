"""Running tasks on a Dask cluster, whose workers need fastwalk but none of the user's files."""

import asyncio
import logging
import math
import pickle
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, Security, rpc
from distributed.cfexecutor import ClientExecutor
from distributed.utils import silence_logging_cmgr

from fastwalk.errors import FastwalkError, warn
from fastwalk.runner.executors import (
    LargeFields,
    Pool,
    advance_packed,
    dumps,
    interruptibly,
    large_fields,
    pack,
)
from fastwalk.runner.tasks import Task, TaskResult, TaskSize

CONNECT_SECONDS = 5
TURN_SECONDS = 60.0
_STATE_BYTES_A_SECOND = 1e6  # A larger state gets a longer turn, so that sending it costs little.
_RECOUNT_SECONDS = 1.0
_MOST_LOSSES = 3
_SHORTENING = 16  # The last try is then a turn of a quarter of a second.


class _Setback(NamedTuple):
    losses: int  # how often Dask has given up on a task since it last made headway
    seconds: float  # the length of its next turn


class Cluster(Pool):
    local = False

    def __init__(self, client: Any, executor: ClientExecutor, task_size: TaskSize) -> None:
        super().__init__(executor, -1, task_size)  # Its workers have yet to be counted.
        self._client, self._expected, self._counted_at = client, 1, -math.inf
        self._sent: dict[LargeFields, Any] = {}
        self._setbacks: dict[Task, _Setback] = {}

    def workers(self) -> int:
        """Counted again now and then, since workers come and go."""
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            if self._client.status != "running":
                raise ConnectionError("the connection closed")
            each = self._client.nthreads().values()
            # A cluster that Python made, as dask-jobqueue's are, knows what it has asked for.
            asked = len(getattr(self._client.cluster, "plan", ()))
            threads = sum(each)
            self._expected = max(1, threads, asked * max(each, default=1))
            if not threads and self._workers:
                address = self._client.scheduler.address
                warn(f"the cluster has no worker. Waiting for one: dask worker {address}")
            self._workers, self._counted_at = threads, time.monotonic()
        return self._workers

    def expected(self) -> int:
        self.workers()
        return self._expected

    def submit(self, task: Task) -> Future[TaskResult]:
        seconds = self._setbacks[task].seconds if task in self._setbacks else _turn_seconds(task)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            large = self._send(large_fields(task))
            return self._executor.submit(advance_packed, large, pack(task), seconds)

    def result(self, task: Task, future: Future[TaskResult]) -> TaskResult | None:
        """Dask gives up on a task when four workers have died with it, as pre-empted ones do.

        The task then goes on from its last state, in shorter turns that grow again as they succeed.
        One that can't finish even the shortest turn is itself what kills its workers.
        """
        losses, seconds = self._setbacks.pop(task, (0, _turn_seconds(task)))
        try:
            result = future.result()
        except KilledWorker as error:
            if losses + 1 == _MOST_LOSSES:
                raise FastwalkError(
                    f"workers died again and again on {task.job.name}, before it could make any "
                    "headway. See their logs: they may lack memory, or be stopped as they start."
                ) from error
            self._setbacks[task] = _Setback(losses + 1, seconds / _SHORTENING)
            self._sent.pop(large_fields(task), None)  # Dask may have given up on that too.
            return None
        if not result.finished:
            self._setbacks[task] = _Setback(0, min(2 * seconds, _turn_seconds(task)))
        return result

    def _send(self, large: LargeFields) -> Any:
        """A future for these fields, which each worker fetches once.

        It is the result of a task, and not scattered data, so that the scheduler can make it
        again when every worker that held it has died.
        """
        if large not in self._sent:
            self._sent[large] = self._client.submit(pickle.loads, dumps(large), pure=False)
        return self._sent[large]


def _turn_seconds(task: Task) -> float:
    """How long a worker keeps a task. Its state comes back even where there is no file for it."""
    if task.interval < math.inf or task.job.is_ordinary:  # A Python object's state can't travel.
        return task.interval
    return max(TURN_SECONDS, task.state_bytes / _STATE_BYTES_A_SECOND)


@contextmanager
def open_cluster(address: str | None, given: Any, task_size: TaskSize) -> Iterator[Cluster]:
    """The cluster at `address`, or that of a `given` Client or its executor, which stays open."""
    if isinstance(given, ClientExecutor):
        client, executor = given._client, given
    elif address is None and not isinstance(given, Client):
        raise FastwalkError(f"an executor can't be a {type(given).__name__}. Pass its Client.")
    else:
        client = given if address is None else _connect(address)
        executor = client.get_executor(pure=False)
    try:
        yield Cluster(client, executor, task_size)
    except Exception as error:
        if client.status == "running" and not isinstance(error, ConnectionError):
            raise
        raise FastwalkError(
            "lost the Dask scheduler. Run the same command again when it is back."
        ) from error
    finally:
        if address is not None:
            with silence_logging_cmgr(logging.CRITICAL):  # it logs a traceback if reconnecting
                client.close()


def _connect(address: str) -> Any:
    if not address.strip():  # Dask would start a cluster of its own
        raise FastwalkError("the scheduler's address is empty. Write it as tcp://HOST:8786.")
    try:
        interruptibly(asyncio.run, _probe(address))  # a notebook's main thread already runs a loop
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        cause = f"no answer in {CONNECT_SECONDS} s" if isinstance(error, OSError) else error
        raise FastwalkError(
            f"can't reach a Dask scheduler at {address}: {cause}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error


async def _probe(address: str) -> None:
    """A Client would wait for ever on a port that listens but is no scheduler's."""
    security = Security().get_connection_args("client")
    async with asyncio.timeout(CONNECT_SECONDS), rpc(address, connection_args=security) as there:
        kind = (await there.identity())["type"]
    if kind != "Scheduler":
        raise ValueError(f"that is a {kind}")
