"""The built-in policies and rules, each in a file of its own.

`base` has the contracts. `means`, `weights`, `model` and `race` have what each family shares.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastwalk.policies.ada_ix import AdaIx
from fastwalk.policies.base import Policy, Rule
from fastwalk.policies.detect_commit import DetectCommit
from fastwalk.policies.edge_hedge import EdgeHedge
from fastwalk.policies.even_split import EvenSplit
from fastwalk.policies.exp3 import Exp3
from fastwalk.policies.exp_weights import ExpWeights
from fastwalk.policies.greedy import Greedy
from fastwalk.policies.guarded_ucb import GuardedUcb
from fastwalk.policies.model_thompson import ModelThompson
from fastwalk.policies.model_ucb import ModelUcb
from fastwalk.policies.ordinary import adopt
from fastwalk.policies.sparse_model import SparseModel
from fastwalk.policies.thompson import Thompson
from fastwalk.policies.track_model import TrackModel
from fastwalk.policies.track_reward import TrackReward
from fastwalk.policies.ucb import Ucb
from fastwalk.policies.ucb1 import Ucb1
from fastwalk.policies.ucb_v import UcbV
from fastwalk.policies.uniform import Uniform
from fastwalk.strategies.load import load

__all__ = ["POLICIES", "RULES", "Policy", "Rule", "default_rules", "load_policy"]

_BUILT_IN: list[type[Policy[Any]]] = [
    *(Greedy, Ucb, ExpWeights),
    *(Uniform, Ucb1, Exp3),
    *(UcbV, Thompson, ModelUcb, ModelThompson, SparseModel, GuardedUcb),
    *(AdaIx, EdgeHedge, DetectCommit),
]
POLICIES = {policy.name: policy for policy in _BUILT_IN}
"""Those that minimise regret."""

_STOPPING: list[type[Rule[Any]]] = [TrackModel, TrackReward, EvenSplit]
RULES = {rule.name: rule for rule in _STOPPING}
"""Those that stop, and name the best node."""


def default_rules(replaying: bool) -> list[str]:
    """The rules to run if none is named. On a log, only those that assume no chain."""
    return [name for name, rule in RULES.items() if not replaying or rule.reads() == ["reward"]]


def load_policy(
    spec: object,
    *,
    parameters: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Policy[Any]:
    """The policy or rule that a name, a file's class, a class or an object stands for."""
    return load(Policy, POLICIES | RULES, spec, parameters, base, adopt)
