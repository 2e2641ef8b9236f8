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
from typing import Any

from distributed import Client, KilledWorker, Security, rpc
from distributed.cfexecutor import ClientExecutor
from distributed.utils import silence_logging_cmgr

from fastwalk.errors import FastwalkError, warn
from fastwalk.runner import pools
from fastwalk.runner.options import Execution
from fastwalk.runner.tasks import Task, Turn

CONNECT_SECONDS = 5
_RECOUNT_SECONDS = 1.0
_MOST_LOSSES = 3
_SHORTENING = 16  # The last try is then a turn of a quarter of a second.


class Cluster(pools.Pool):
    """A Dask cluster. Its workers may die, so a state comes back even if it has no file."""

    local = False

    def __init__(self, client: Any, executor: ClientExecutor, options: Execution) -> None:
        super().__init__(executor, -1, options)  # Its workers have yet to be counted.
        self._client, self._expected, self._counted_at = client, 1, -math.inf
        self._sent: dict[pools.LargeFields, Any] = {}  # a future for each
        self._losses: dict[Task, int] = {}  # since a task last made headway
        self._turns: dict[Task, float] = {}  # the seconds of those that have been shortened

    def workers(self) -> int:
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

    def submit(self, task: Task) -> Future[Turn]:
        large, seconds = pools.large_fields(task), self._turns.get(task, task.turn_seconds)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Each worker fetches these once. They are the result of a task, and not scattered
            # data, so that the scheduler can make them again when all who held them have died.
            if large not in self._sent:
                packed = pools.dumps(large)
                self._sent[large] = self._client.submit(pickle.loads, packed, pure=False)
            arguments = self._sent[large], pools.pack(task), seconds
            return self._executor.submit(pools.advance_packed, *arguments)

    def result(self, task: Task, future: Future[Turn]) -> Turn | None:
        """Dask gives up on a task when four workers have died with it, as pre-empted ones do.

        The task then goes on from its last state, in shorter turns that grow again as they succeed.
        One that can't finish even the shortest turn is itself what kills its workers.
        """
        losses, seconds = self._losses.pop(task, 0), self._turns.pop(task, task.turn_seconds)
        try:
            turn = future.result()
        except KilledWorker as error:
            if losses + 1 == _MOST_LOSSES:
                raise FastwalkError(
                    f"workers died again and again on {task.job.name}, before it could make any "
                    "headway. See their logs: they may lack memory, or be stopped as they start."
                ) from error
            self._losses[task], self._turns[task] = losses + 1, seconds / _SHORTENING
            self._sent.pop(pools.large_fields(task), None)  # Dask may have given up on that too.
            return None
        if not turn.finished and 2 * seconds < task.turn_seconds:
            self._turns[task] = 2 * seconds
        return turn


@contextmanager
def open_cluster(options: Execution) -> Iterator[Cluster]:
    """Give the scheduler's cluster, or that of a Client or its executor, which stays open."""
    address, given = options.scheduler, options.executor
    if isinstance(given, ClientExecutor):
        client, executor = given._client, given
    elif address is None and not isinstance(given, Client):
        raise FastwalkError(f"an executor can't be a {type(given).__name__}. Pass its Client.")
    else:
        client = given if address is None else _connect(address)
        executor = client.get_executor(pure=False)
    try:
        yield Cluster(client, executor, options)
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
        pools.interruptibly(asyncio.run, _probe(address))  # A notebook already runs a loop.
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        cause = f"no answer in {CONNECT_SECONDS} s" if isinstance(error, OSError) else error
        raise FastwalkError(
            f"can't reach a Dask scheduler at {address}: {cause}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error


async def _probe(address: str) -> None:
    """Refuse a port that listens but is no scheduler's, on which a Client would wait for ever."""
    security = Security().get_connection_args("client")
    async with asyncio.timeout(CONNECT_SECONDS), rpc(address, connection_args=security) as there:
        kind = (await there.identity())["type"]
    if kind != "Scheduler":
        raise ValueError(f"that is a {kind}")
