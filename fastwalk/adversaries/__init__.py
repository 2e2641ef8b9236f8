"""The adversaries: the contract in `base`, then one a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastwalk.adversaries.base import Adversary
from fastwalk.adversaries.drift import Drift
from fastwalk.adversaries.edge_noise import EdgeNoise
from fastwalk.adversaries.gaussian_exit import GaussianExit
from fastwalk.adversaries.late_bloomer import LateBloomer
from fastwalk.adversaries.schedule import Schedule
from fastwalk.adversaries.spoiler import Spoiler
from fastwalk.adversaries.switch import Switch
from fastwalk.adversaries.theorem7 import Theorem7
from fastwalk.strategies.load import load

__all__ = ["ADVERSARIES", "Adversary", "load_adversary"]

_BUILT_IN: list[type[Adversary[Any]]] = [
    *(GaussianExit, Theorem7),
    *(EdgeNoise, Switch, LateBloomer, Drift, Schedule, Spoiler),
]
ADVERSARIES = {adversary.name: adversary for adversary in _BUILT_IN}


def load_adversary(
    spec: str | Adversary[Any],
    *,
    parameters: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Adversary[Any]:
    return load(Adversary, ADVERSARIES, spec, parameters, base)
