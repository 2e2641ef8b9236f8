"""A JIT-compiled Monte Carlo simulator for Random Walk Bandits.

The names here are the public interface, and stay as they are from release to release. Each is
imported on first use, so that `fastwalk --help` loads no Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastwalk import rng as rng
    from fastwalk.adversaries.base import Adversary as Adversary
    from fastwalk.adversaries.base import Arena as Arena
    from fastwalk.adversaries.base import Channels as Channels
    from fastwalk.adversaries.schedule import Schedule as Schedule
    from fastwalk.errors import FastwalkError as FastwalkError
    from fastwalk.errors import FastwalkWarning as FastwalkWarning
    from fastwalk.graphs.files import read_graph as read_graph
    from fastwalk.graphs.files import write_graph as write_graph
    from fastwalk.graphs.graph import Graph as Graph
    from fastwalk.graphs.inspection import Inspection as Inspection
    from fastwalk.graphs.inspection import inspect as inspect
    from fastwalk.learning import Learner as Learner
    from fastwalk.learning import Play as Play
    from fastwalk.logs import Ranking as Ranking
    from fastwalk.logs import Visits as Visits
    from fastwalk.logs import fit as fit
    from fastwalk.logs import rank as rank
    from fastwalk.logs import read_log as read_log
    from fastwalk.paper import bounds as bounds
    from fastwalk.paper.reproducing import reproduce as reproduce
    from fastwalk.policies.base import Policy as Policy
    from fastwalk.policies.problem import Problem as Problem
    from fastwalk.policies.rule import Rule as Rule
    from fastwalk.results import Outcome as Outcome
    from fastwalk.results import Results as Results
    from fastwalk.results import load as load
    from fastwalk.results.merging import merge as merge
    from fastwalk.runner import run as run
    from fastwalk.runner.estimating import Estimate as Estimate
    from fastwalk.runner.identifying import identify as identify
    from fastwalk.sampling import Sample as Sample
    from fastwalk.sampling import sample as sample
    from fastwalk.sweeps import estimate_sweep as estimate_sweep
    from fastwalk.sweeps import sweep as sweep
    from fastwalk.tracing import trace as trace
    from fastwalk.tracing.frame import Trace as Trace

__version__ = "1.1.0"

_PUBLIC = {
    "adversaries.base": ("Adversary", "Arena", "Channels"),
    "adversaries.schedule": ("Schedule",),
    "errors": ("FastwalkError", "FastwalkWarning"),
    "graphs.files": ("read_graph", "write_graph"),
    "graphs.graph": ("Graph",),
    "graphs.inspection": ("Inspection", "inspect"),
    "learning": ("Learner", "Play"),
    "logs": ("Ranking", "Visits", "fit", "rank", "read_log"),
    "paper.reproducing": ("reproduce",),
    "policies.base": ("Policy",),
    "policies.problem": ("Problem",),
    "policies.rule": ("Rule",),
    "results": ("Outcome", "Results", "load"),
    "results.merging": ("merge",),
    "runner": ("run",),
    "runner.estimating": ("Estimate",),
    "runner.identifying": ("identify",),
    "sampling": ("Sample", "sample"),
    "sweeps": ("estimate_sweep", "sweep"),
    "tracing": ("trace",),
    "tracing.frame": ("Trace",),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
_MODULES = {"bounds": "paper.bounds", "rng": "rng"}

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
