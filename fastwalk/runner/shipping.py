"""Sending an experiment to another process, in two parts.

Its stage, the graph or the visits to replay, may be large and is shared by many experiments.
The rest is a small parcel of bytes, which holds any plug-in as source.
"""

import functools
from typing import TYPE_CHECKING, TypeAlias

import cloudpickle

from fastwalk.errors import FastwalkError
from fastwalk.experiment import Experiment
from fastwalk.graphs.graph import Graph
from fastwalk.runner.tasks import Order, Rows, simulate

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

Stage: TypeAlias = "Graph | Visits"


def stage_of(experiment: Experiment) -> Stage:
    return experiment.visits or experiment.graph


@functools.lru_cache(maxsize=1)  # an experiment's tasks are sent one after another
def pack(experiment: Experiment) -> bytes:
    rest = experiment.policy, experiment.adversary, experiment.epochs, experiment.playable
    return bytes(cloudpickle.dumps((rest, experiment.fingerprint)))


@functools.lru_cache(maxsize=1)
def unpack_stage(packed: bytes) -> Stage:
    stage: Stage = cloudpickle.loads(packed)
    return stage


def simulate_parcel(
    stage: Stage, parcel: bytes, seeds: range, width: int | None, order: Order
) -> Rows:
    return simulate(_unpack(stage, parcel), seeds, width, order)


def simulate_packed(
    stage: bytes, parcel: bytes, seeds: range, width: int | None, order: Order
) -> Rows:
    return simulate_parcel(unpack_stage(stage), parcel, seeds, width, order)


@functools.lru_cache(maxsize=4)
def _unpack(stage: Stage, parcel: bytes) -> Experiment:
    (policy, adversary, epochs, playable), fingerprint = cloudpickle.loads(parcel)
    graph, visits = (stage, None) if isinstance(stage, Graph) else (stage.graph, stage)
    experiment = Experiment(graph, policy, adversary, epochs, playable, visits)
    if experiment.fingerprint != fingerprint:
        raise FastwalkError(
            f"a worker would compute other numbers for {experiment.policy_name} on "
            f"{experiment.graph_name} than this process. Install the same fastwalk on each."
        )
    return experiment
