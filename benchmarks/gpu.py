"""`ucb` on the ring, on a GPU and on one core of the same machine."""

import sys

import fastwalk
from benchmarks.figures import Figure, Report
from benchmarks.measuring import agreement, play, timed


def measure(epochs: int = 100_000, seeds: int = 1 << 19, cpu_seeds: int = 2_048) -> Report:
    rates, regrets = [], []
    for root, (device, count) in enumerate([("cuda", seeds), ("cpu", cpu_seeds)]):
        options = {"device": device, "checkpoints": 10, "seed": root}
        try:
            play("ring", "ucb", 20, 1, **options)
        except fastwalk.FastwalkError as error:
            print(f"Left out: {error}", file=sys.stderr)
            return []
        regret, seconds = timed(play, "ring", "ucb", epochs, count, **options)
        rates.append(epochs * count / seconds / 1e6)
        regrets.append(regret)
    return [
        Figure("GPU", rates[0], "million epochs a second", at_least=10_000),
        Figure("One core", rates[1], "million epochs a second"),
        Figure("GPU against one core", rates[0] / rates[1], "×", at_least=100),
        agreement("Regret on the GPU against the CPU's", [(regrets[0], regrets[1])]),
    ]
