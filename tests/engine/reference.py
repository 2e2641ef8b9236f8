"""Final regret on the paper's rings, from an independent plain implementation."""

from collections import namedtuple

import numpy as np
import pytest
from scipy import stats

Z = 4  # a sound engine fails one comparison in 16,000

Known = namedtuple("Known", "graph policy epochs seeds mean se sd")
REFERENCE = [
    Known("ring", "greedy", 1_000, 4_000, 180.0, 5.3, 337),
    Known("ring", "greedy", 10_000, 4_000, 290, 16, 1004),
    Known("ring", "ucb", 1_000, 2_000, 1058.8, 0.4, 18.9),
    Known("ring", "ucb", 10_000, 2_000, 8549.5, 3.8, 171),
    Known("ring", "exp-weights", 1_000, 2_000, 1141.2, 1.2, 54.4),
    Known("ring", "exp-weights", 10_000, 2_000, 11142, 15, 687),
    Known("adversarial-ring", "exp-weights", 1_000, 2_000, 289.4, 0.3, 13.2),
    Known("adversarial-ring", "exp-weights", 10_000, 2_000, 2845.9, 3.8, 168),
]
every_reference = pytest.mark.parametrize("known", REFERENCE, ids=lambda known: str(known[:3]))


def agrees(regret, known):
    """In mean and in sd. The error of an sd grows with the kurtosis, and greedy's is large."""
    error = regret.std() * np.sqrt((stats.kurtosis(regret) + 2) / 4)
    error *= np.sqrt(1 / len(regret) + 1 / known.seeds)
    same_mean = abs(regret.mean() - known.mean) < Z * np.hypot(known.se, stats.sem(regret))
    return same_mean and abs(regret.std(ddof=1) - known.sd) < Z * error
