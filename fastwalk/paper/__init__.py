"""Wang, Yang and Wang's "Random Walk Bandits" (November 2021), reproduced and put to the test.

`bounds` holds its theorems as functions, and `reproductions` an experiment for each of its claims.
`reproducing` runs those, and `report` writes them up.
"""

from fastwalk.paper import bounds as bounds

__all__ = ["bounds"]
