"""Wang, Yang and Wang's "Random Walk Bandits" (November 2021), reproduced and put to the test.

`bounds` holds its theorems as functions. A `reproduction` is an experiment on some of its claims,
which ends in `verdicts`, and `report` runs them all and writes them up. The reproductions are in
`figures`, `stochastic`, `adversarial` and `lemmas`.
"""

from fastwalk.paper import bounds

__all__ = ["bounds"]
