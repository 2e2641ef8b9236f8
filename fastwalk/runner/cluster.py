"""Running tasks on a Dask cluster, whose workers need fastwalk but none of the user's files."""

import asyncio
import logging
import math
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, Security, rpc
from distributed.cfexecutor import ClientExecutor
from distributed.utils import silence_logging_cmgr

from fastwalk.errors import FastwalkError, warn
from fastwalk.runner import remote
from fastwalk.runner.pools import Pool
from fastwalk.runner.tasks import Task, TaskResult, TaskSize
from fastwalk.runner.threads import interruptibly

CONNECT_SECONDS = 5
_RECOUNT_SECONDS = 1.0


class Cluster(Pool):
    def __init__(self, client: Any, executor: ClientExecutor, task_size: TaskSize) -> None:
        super().__init__(executor, -1, task_size)  # Its workers have yet to be counted.
        self._client, self._expected, self._counted_at = client, 1, -math.inf
        self._sent: dict[remote.LargeFields, Any] = {}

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
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self._send(remote.LargeFields.of(task)), remote.pack(task)
            future: Future[TaskResult] = self._executor.submit(remote.run_task, *sent)
        return future

    def abandon(self, pending: Mapping[Future[TaskResult], Task]) -> None:
        self._sent.clear()

    def _send(self, large: remote.LargeFields) -> Any:
        """A future for these fields, which each worker fetches once.

        It is the result of a task, and not scattered data, so that the scheduler can make it
        again when every worker that held it has died.
        """
        if large not in self._sent:
            packed = cloudpickle.dumps(large)
            self._sent[large] = self._client.submit(cloudpickle.loads, packed, pure=False)
        return self._sent[large]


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
    except KilledWorker as error:
        raise FastwalkError(
            "workers died again and again on the same task. See their logs: they may lack memory."
        ) from error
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
