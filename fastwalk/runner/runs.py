"""`run` and `identify`, and the steps that they share with `sweep` and `tune`.

A run reads its `Options`, makes a `Job` of each experiment, and does the `Work` that the results
still lack.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from fastwalk import files
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.results import Results
from fastwalk.results.writer import sole_writer
from fastwalk.runner import precision
from fastwalk.runner.experiments import GraphSpec, grid_of, jobs_of, regret_policy, with_targets
from fastwalk.runner.options import OPTIONS, Options, several, takes
from fastwalk.runner.work import Work
from fastwalk.signals import stoppable

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits


@files.one_command()
@takes(OPTIONS)
def run(graph: "GraphSpec | Visits", policies: object = None, **given: Any) -> Results:
    """Run each policy on a graph, or replay recorded visits, and return the results.

    `graph` is a family such as "ring:nodes=33", a graph file, a `Graph` or `Visits`. `policies` are
    one or several: each a name, a `Policy`, or any object with `select` and `observe`. Results stay
    in memory unless `out` names a file. The numbers are the same on any threads or cluster.
    """
    options = Options.read(given)
    grid = grid_of([graph], map(regret_policy, several(policies)), options)
    return execute(jobs_of(grid, options), options)


@files.one_command()
@takes(OPTIONS)
def identify(
    graph: "GraphSpec | Visits",
    policies: object = None,
    *,
    delta: float | Iterable[float] | None = None,
    epsilon: float | Iterable[float] | None = None,
    **given: Any,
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
    options = Options.read(given)
    grid = with_targets(grid_of([graph], policies, options), several(delta), several(epsilon))
    return execute(jobs_of(grid, options), options)


def execute(jobs: Sequence[Job], options: Options) -> Results:
    """Run the seeds that these jobs lack, into memory or the results file."""
    if options.precision and options.shard:
        raise FastwalkError(
            "a shard sees only its own seeds, so it can't tell when the whole run has reached a "
            "precision. Give each shard the same -n, or spread the run with --scheduler."
        )
    _warn_of_replays(jobs)
    with ExitStack() as stack:
        if options.path:
            stack.enter_context(sole_writer(options.path))
            stack.enter_context(stoppable())
        if options.precision:
            first_round = dataclasses.replace(options, seeds=next(precision.rounds(options.seeds)))
            work = stack.enter_context(Work(jobs, first_round))
            return work.results(short=precision.add_seeds(work, options.precision, options.seeds))
        work = stack.enter_context(Work(jobs, options))
        work.complete()
        return work.results()


def _warn_of_replays(jobs: Sequence[Job]) -> None:
    """Warn once for each log and choice of pages, however many experiments replay them."""
    replays = {(job.experiment.replay, job.experiment.playable): job.experiment for job in jobs}
    for (replay, _), experiment in replays.items():
        if replay is not None:
            from fastwalk.logs.replay import warn_of_doubts

            warn_of_doubts(replay.origin, experiment.playable_nodes)
