"""All that these tests know of the engine's insides. The rest use its doors."""

import contextlib
from unittest import mock

import numpy as np

from fastwalk import rng
from fastwalk.engine import trees
from fastwalk.engine.job import Job
from fastwalk.jit import kernel

TREE_NODES = max(trees.TREE_NODES.values())

__all__ = ["TREE_NODES", "Stream", "kernel", "selecting_by", "uses_tree", "words"]


def words(root, purpose, seeds):
    """The state of each seed's generator, as [4, lane]."""
    return rng.streams(root, rng.Purpose[purpose.upper()], seeds)


class Stream:
    """One seed's draws: `uniform()`, `normal()`, `exponential()` and `gamma(shape)`."""

    def __init__(self, root, purpose, seed):
        self.words = words(root, purpose, range(seed, seed + 1))

    def __getattr__(self, name):
        draw = np.errstate(over="ignore")(getattr(rng, name))
        return lambda *shape: draw(self.words, 0, *map(float, shape))


@contextlib.contextmanager
def selecting_by(way):
    """Experiments that are run here select by "tree" or by "scan", whatever their size."""
    least = dict.fromkeys(trees.TREE_NODES, {"tree": 2, "scan": 2**62}[way])
    with mock.patch.object(trees, "TREE_NODES", least):
        yield


def uses_tree(experiment):
    return Job(experiment).tree
