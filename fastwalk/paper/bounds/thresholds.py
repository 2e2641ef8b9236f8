"""The epochs from which the paper's proofs hold.

The paper defines each as the least t that meets a condition, but t = 1 meets all of them, since
ln 1 = 0. The proofs need the condition from t on, so these are its last crossings.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats


def xi(t: ArrayLike, rho: float) -> Any:
    """ξ_t, the length that one sample is unlikely to pass within t epochs."""
    return np.maximum(rho / (1 - rho), 5 * np.log(t)) / -math.log(rho)


def settling(gap: Floats, centrality: Floats, rho: float) -> Floats:
    """Equations 29 and 34: when other nodes' walks have covered a node enough to rule it out."""
    return _last_crossing(gap, centrality, rho, lambda t: np.sqrt(t * np.log(t)))


def tail_start(gap: Floats, centrality: Floats, rho: float) -> Floats:
    """The least number of plays that Theorem 3 speaks of."""
    return _last_crossing(gap, centrality, rho, lambda t: t**0.75)


def _last_crossing(
    gap: Floats, centrality: Floats, rho: float, shortfall: Callable[[Floats], Floats]
) -> Floats:
    """From when α·t − shortfall(t) ≥ 32 ξ_t ln t / Δ². Infinite if that is past 10³⁰⁰.

    Divided by t, the left side rises and the right falls from t = e² on, so bisection finds it.
    """
    low, high = np.full(len(gap), 2.0), np.full(len(gap), 700.0)  # of ln t
    for _ in range(60):
        t = np.exp(middle := (low + high) / 2)
        holds = (centrality - shortfall(t) / t) * gap**2 >= 32 * xi(t, rho) * middle / t
        low, high = np.where(holds, low, middle), np.where(holds, middle, high)
    return np.where(high < 700, np.ceil(np.exp(high)), np.inf)
