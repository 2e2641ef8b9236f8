"""SMPyBandits' UCB on the ring. It runs in an environment of its own, with older NumPy and SciPy.

Takes the epochs, the seeds and a root seed. Prints each seed's regret, and the seconds that the
policy took. The walks that make its rewards aren't counted.
"""

import json
import sys
import time

import numpy as np
from SMPyBandits.Policies import UCB

from benchmarks.contenders.plain_numpy import walk
from benchmarks.contenders.rings import NODES, ring


def main(epochs: int, seeds: int, seed: int) -> None:
    np.random.seed(seed)
    r, rng = ring(False, epochs), np.random.default_rng(seed)
    regret, seconds = np.zeros(seeds), 0.0
    for run in range(seeds):
        policy = UCB(NODES)
        policy.startGame()
        for _ in range(epochs):
            seconds -= time.perf_counter()
            start = policy.choice()
            seconds += time.perf_counter()
            reward = len(walk(r, start, rng))
            seconds -= time.perf_counter()
            policy.getReward(start, reward)
            seconds += time.perf_counter()
            regret[run] += r.gap[start]
    print(json.dumps([regret.tolist(), seconds]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
