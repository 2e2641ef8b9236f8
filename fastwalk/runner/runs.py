"""`run` and `identify`, and the steps that they share with a sweep."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from fastwalk import files
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import compile_and_check
from fastwalk.errors import FastwalkError
from fastwalk.results import Results
from fastwalk.results.writer import sole_writer
from fastwalk.runner.dispatch import dispatch, open_pool
from fastwalk.runner.executors import interruptibly
from fastwalk.runner.experiments import GraphSpec, Policies, grid_of, jobs_of, targets
from fastwalk.runner.options import OPTIONS, Execution, Sampling, several, takes
from fastwalk.runner.plan import Plan, kind_of
from fastwalk.runner.precision import add_seeds, rounds
from fastwalk.runner.progress import Progress
from fastwalk.signals import stoppable

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

_SLOW_BYTES = 256 << 20  # A file of this size takes long enough to make that a run says so.


@files.one_command()
@takes(OPTIONS)
def run(graph: "GraphSpec | Visits", policies: Policies = None, **options: Any) -> Results:
    """Run each policy on a graph, or replay recorded visits, and return the results.

    `graph` is a family such as "ring:nodes=33", a graph file, a `Graph` or `Visits`. Results stay
    in memory unless `out` names a file. The numbers are the same on any threads or cluster.
    """
    sampling, execution = Sampling.read(options), Execution.read(options)
    grid = grid_of(graph, policies, options)._replace(rules_allowed=False)
    return execute(*jobs_of(grid, sampling, execution), execution)


@files.one_command()
@takes(OPTIONS)
def identify(
    graph: "GraphSpec | Visits",
    policies: Policies = None,
    *,
    delta: float | Iterable[float] | None = None,
    epsilon: float | Iterable[float] | None = None,
    **options: Any,
) -> Results:
    """Run each rule until it names the best node, or for `epochs` at most, and return the results.

    `policies` are rules: by default "track-model", "track-reward" and "even-split", and only the
    last two on recorded visits. A rule should name a node more than `epsilon` (by default 0) below
    the best in at most a share `delta` (by default 0.05) of the seeds. Either may be a list, and a
    rule that states its own, as in "track-model:delta=0.01", keeps that.

    Each seed records `stopped` (its epoch, or 0 if it never did), `recommended` (a position among
    the playable nodes) and `shortfall` (that node's gap). The best node must stay the same, so an
    adversary or `then` is refused.
    """
    sampling, execution = Sampling.read(options), Execution.read(options)
    aims = targets(several(delta), several(epsilon))
    grid = grid_of(graph, policies, options)._replace(targets=aims)
    return execute(*jobs_of(grid, sampling, execution), execution)


def execute(jobs: Sequence[Job], sampling: Sampling, execution: Execution) -> Results:
    """Run the seeds that these jobs lack, into memory or the results file."""
    precision, most = sampling.precision, sampling.seeds
    if precision and execution.shard is not None:
        raise FastwalkError(
            "a shard sees only its own seeds, so it can't tell when the whole run has reached a "
            "precision. Give each shard the same -n, or spread the run with --scheduler."
        )
    if precision:
        sampling = dataclasses.replace(sampling, seeds=next(rounds(most)))
    _warn_of_replays(jobs)
    with ExitStack() as stack:
        if execution.path:
            stack.enter_context(sole_writer(execution.path))
            stack.enter_context(stoppable())
        plan = Plan(jobs, sampling, execution, str(precision) if precision else None)
        stack.callback(plan.store.close)
        with Progress(execution.progress) as progress, _working(plan, execution, progress) as work:
            if precision:
                short = add_seeds(plan, precision, most, work, progress)
            else:
                work()
                short = []
        return plan.finish(short)


@contextmanager
def _working(plan: Plan, execution: Execution, progress: Progress) -> Iterator[Callable[[], None]]:
    """Give a function that does the plan's work. Workers start only once there is some."""
    with ExitStack() as stack:
        workers = functools.cache(lambda: stack.enter_context(open_pool(execution)))
        rehearsed: set[tuple[type, type]] = set()

        def work() -> None:
            if not plan.work:
                return
            pool = workers()
            plan.check(pool)
            # A plug-in that won't compile, or a missing GPU, then shows before any file is touched.
            # Workers elsewhere make the same checks when they get their first task.
            for job in plan.one_of_each_kind() if pool.local else ():
                if kind_of(job) not in rehearsed:
                    rehearsed.add(kind_of(job))
                    interruptibly(compile_and_check, job, meanwhile=progress.say_if_compiling)
            if plan.store.disk_bytes > _SLOW_BYTES:
                progress.say("making room for the results")
            plan.start()
            dispatch(plan, pool, progress)

        yield work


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
