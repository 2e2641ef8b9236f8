"""The reproductions: the contract in `base`, then one a file."""

from fastwalk.paper.reproductions.algorithm3 import Algorithm3
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.reproductions.figure1 import Figure1
from fastwalk.paper.reproductions.figure2 import Figure2
from fastwalk.paper.reproductions.lemma1 import Lemma1
from fastwalk.paper.reproductions.lemma3 import Lemma3
from fastwalk.paper.reproductions.lemma4 import Lemma4
from fastwalk.paper.reproductions.propositions import Propositions
from fastwalk.paper.reproductions.theorem1 import GreedyPlateau
from fastwalk.paper.reproductions.theorem2 import UcbPlateau
from fastwalk.paper.reproductions.theorem3 import UcbTail
from fastwalk.paper.reproductions.theorem4 import UcbWorstGap
from fastwalk.paper.reproductions.theorem5 import StochasticLowerBound
from fastwalk.paper.reproductions.theorem6 import ExpWeightsBound
from fastwalk.paper.reproductions.theorem7 import AdversarialLowerBound

# By the name that a user asks for, which is also their folder.
REPRODUCTIONS: dict[str, list[type[Reproduction]]] = {
    "figure1": [Figure1],
    "figure2": [Figure2],
    "theorem1": [GreedyPlateau],
    "theorem2": [UcbPlateau],
    "theorem3": [UcbTail],
    "theorem4": [UcbWorstGap],
    "theorem5": [StochasticLowerBound],
    "theorem6": [ExpWeightsBound],
    "theorem7": [AdversarialLowerBound],
    "errata": [Algorithm3, Propositions, Lemma1, Lemma3, Lemma4],
}
