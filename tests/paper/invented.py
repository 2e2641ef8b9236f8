"""Results that follow a made-up law, in place of a simulation's.

A law takes a sweep's name and one experiment, and gives `regret` or the other quantities, as
arrays that broadcast to [seed, column]. The sweeps are the real ones, at the quick scale.
"""

import numpy as np

from fastwalk.results import Results
from fastwalk.results.contents import ARRAYS, Reader
from fastwalk.runner.entries import describe
from fastwalk.runner.sweeps import read_sweep

NOISE = 0.002


def invent(spec, law):
    experiments, sampling = read_sweep(spec)
    _, contents, graphs = describe(experiments, sampling)
    arrays = {
        name: [
            np.ones((contents.seeds, *contents.row_shape(name, place)), ARRAYS[name].dtype)
            for place in range(len(contents.entries))
        ]
        for name in contents.arrays
    }
    results = Results(Reader(contents, arrays, graphs))
    rng = np.random.default_rng(0)
    for index, outcome in enumerate(results):
        found = law(spec.stem.removesuffix("-quick"), outcome)
        for quantity, rows in (found if isinstance(found, dict) else {"regret": found}).items():
            stored = arrays[quantity][index]
            noise = 1 + NOISE * rng.standard_normal((sampling.seeds, 1)) * (stored.dtype == float)
            stored[:] = rows * noise
    return results


def levelling(outcome, height):
    """A curve that reaches its height a hundredth of the way in."""
    return height * np.minimum(100 * outcome.epoch / outcome.epochs, 1)


def quantiles(outcome):
    """[seed, 1]: evenly spread over (0, 1)."""
    seeds = len(outcome.done())
    return (np.arange(seeds)[:, None] + 0.5) / seeds
