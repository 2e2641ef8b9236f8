"""The public names, for lazy_loader and for type checkers."""

from . import rng as rng
from .errors import FastwalkError as FastwalkError
from .errors import FastwalkWarning as FastwalkWarning
from .graphs.files import read_graph as read_graph
from .graphs.files import write_graph as write_graph
from .graphs.graph import Graph as Graph
from .inspection import Inspection as Inspection
from .inspection import inspect as inspect
from .learner import Learner as Learner
from .learner import Play as Play
from .logs.ranking import Ranking as Ranking
from .logs.ranking import rank as rank
from .logs.reading import fit as fit
from .logs.reading import read_log as read_log
from .logs.visits import Visits as Visits
from .paper import bounds as bounds
from .paper.report import reproduce as reproduce
from .policies.base import Policy as Policy
from .policies.base import Problem as Problem
from .policies.base import Rule as Rule
from .results import Outcome as Outcome
from .results import Results as Results
from .results import load as load
from .results import merge as merge
from .runner.costs import Estimate as Estimate
from .runner.costs import estimate_sweep as estimate_sweep
from .runner.runs import identify as identify
from .runner.runs import run as run
from .runner.sweeps import sweep as sweep
from .runner.tuning import tune as tune
from .samples import Sample as Sample
from .samples import sample as sample
from .strategies.adversaries import Schedule as Schedule
from .strategies.adversary import Adversary as Adversary
from .strategies.adversary import Arena as Arena
from .strategies.adversary import Channels as Channels
from .trace_frame import Trace as Trace
from .trace_frame import trace as trace

__version__: str
