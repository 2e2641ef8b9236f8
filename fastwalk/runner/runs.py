"""`run`, and the steps that it shares with a sweep."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from fastwalk import files, specs
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import compile_and_check
from fastwalk.results import Results
from fastwalk.results.disk import sole_writer
from fastwalk.runner.dispatch import dispatch, open_pool
from fastwalk.runner.executors import interruptibly
from fastwalk.runner.experiments import GraphSpec, Policies, choose
from fastwalk.runner.options import Execution, Sampling
from fastwalk.runner.plan import Plan
from fastwalk.runner.progress import Progress
from fastwalk.signals import stoppable
from fastwalk.strategies.adversary import Adversary

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client

    from fastwalk.logs.visits import Visits

_SLOW_BYTES = 256 << 20  # A file of this size takes long enough to make that a run says so.


@files.one_command()
def run(
    graph: "GraphSpec | Visits",
    policies: Policies = None,
    *,
    adversary: "str | Adversary[Any] | None" = None,
    epochs: int = 100_000,
    seeds: int = 1_000,
    seed: int = 0,
    checkpoints: int | str | Iterable[int] = 100,
    record: Collection[str] = (),
    playable: Iterable[str] | None = None,
    then: GraphSpec | Iterable[GraphSpec] | None = (),
    period: int | None = None,
    delay: int = 0,
    batch: int = 1,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    replace: bool = False,
    shard: str | tuple[int, int] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: "Executor | Client | None" = None,
    device: str = "cpu",
    checked: bool = False,
    progress: bool = True,
) -> Results:
    """Run each policy on a graph, or replay recorded visits, and return the results.

    `graph` is a family such as "ring:nodes=33", a graph file, a `Graph` or `Visits`. Without an
    `adversary` the graph's own applies, if it has one; "none" turns that off. `playable` lists
    the labels of the nodes that a policy may choose.

    The graphs in `then` take turns with the first, for `period` epochs each. A walk reaches the
    policy `delay` epochs after the end of its `batch`.

    Each policy gets `seeds` seeds from the root `seed`. Regret is kept at the `checkpoints`: so
    many log-spaced epochs, "linear:N", or a list of epochs. So is any `record`: "plays", "covers",
    "reward", "realised", "dynamic" or "best". Results stay in memory unless `out` names a file.
    A file that exists is resumed or extended, unless `overwrite` is set.
    `replace` starts afresh only those of its experiments that have changed. `shard`, as "I/N" or
    (I, N), does one share of the run, for `merge` to join to the others.

    The work goes to `threads` threads (all cores by default), to the Dask `scheduler` at an
    address, or to an `executor`: a `concurrent.futures.Executor` or a Dask `Client`. The numbers
    are the same on each. `checked` runs plug-ins as plain Python, for debugging.
    """
    epochs = specs.count(epochs, "epochs")
    sampling = Sampling.read([epochs], seeds, seed, checkpoints, record)
    execution = Execution(
        out=out,
        overwrite=overwrite,
        replace=replace,
        shard=shard,
        threads=threads,
        scheduler=scheduler,
        executor=executor,
        device=device,
        checked=checked,
        progress=progress,
    )
    experiments = choose(graph, policies, adversary, epochs, playable, then, period, delay, batch)
    sampling.check_count(len(experiments))
    return execute([sampling.job(each, execution) for each in experiments], sampling, execution)


def execute(jobs: Sequence[Job], sampling: Sampling, execution: Execution) -> Results:
    _warn_of_replays(jobs)
    path = execution.path
    with sole_writer(path) if path else nullcontext(), stoppable() if path else nullcontext():
        plan = Plan(jobs, sampling, execution)
        with closing(plan.store):
            if plan.work:
                _do_work(plan, execution)
            elif plan.store.changed:  # A shard with no seed must still show that it is done.
                plan.store.create()
        plan.saves.clear(finished=plan.store.wanted.seeds)
        return Results(plan.store.reader(), plan.places or None)


def _warn_of_replays(jobs: Sequence[Job]) -> None:
    """Warn once for each log and choice of pages, however many experiments replay them."""
    replays = {
        (each.replay.digest, each.playable_nodes.tobytes()): (
            each.replay.origin,
            each.playable_nodes,
        )
        for each in (job.experiment for job in jobs)
        if each.replay is not None
    }
    for visits, pages in replays.values():
        from fastwalk.logs.planning import warn_of_doubts

        warn_of_doubts(visits, pages)


def _do_work(plan: Plan, execution: Execution) -> None:
    with open_pool(execution) as pool, Progress(execution.progress) as progress:
        plan.check(pool)
        # A plug-in that won't compile, or a missing GPU, then shows before any file is touched.
        # Workers elsewhere make the same checks when they get their first task.
        for job in plan.one_of_each_kind() if pool.local else ():
            interruptibly(compile_and_check, job, meanwhile=progress.say_if_compiling)
        if plan.store.disk_bytes > _SLOW_BYTES:
            progress.say("making room for the results")
        plan.store.create()
        if execution.overwrite:
            plan.saves.clear()
        plan.work = plan.saves.split_saved(plan.work)
        dispatch(plan, pool, progress)
