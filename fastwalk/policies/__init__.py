"""The built-in policies and rules. To add one, write its file and put its name in a list below.

`base` has the contracts. `means`, `weights`, `model` and `race` have what each family shares.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from fastwalk.policies.base import Policy, Rule
from fastwalk.policies.ordinary import adopt

__all__ = ["POLICIES", "RULES", "Policy", "Rule", "default_rules", "load_policy"]


def _classes(*names: str) -> dict[str, type[Policy[Any]]]:
    """Find each name's class: that of `ucb-v` is `UcbV`, in ucb_v.py."""
    modules = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in names}
    return {name: getattr(modules[name], name.title().replace("-", "")) for name in names}


POLICIES = _classes(
    *("greedy", "ucb", "exp-weights"),  # the paper's
    *("uniform", "ucb1", "exp3"),  # blind to the walk
    *("ucb-v", "thompson", "model-ucb", "model-thompson", "sparse-model", "guarded-ucb"),
    *("ada-ix", "edge-hedge", "detect-commit"),  # for adversaries
)
"""Those that minimise regret."""

RULES = _classes("track-model", "track-reward", "even-split")
"""Those that stop, and name the best node."""


def default_rules(replaying: bool) -> list[str]:
    """The rules to run if none is named. On a log, only those that assume no chain."""
    return [name for name, rule in RULES.items() if not replaying or rule.reads() == ["reward"]]


def load_policy(
    spec: object, *, parameters: Mapping[str, Any] | None = None, base: Path | None = None
) -> Policy[Any]:
    """Return the policy or rule that a name, a file's class, a class or an object stands for."""
    return Policy._load(spec, POLICIES | RULES, parameters, base, adopt)
