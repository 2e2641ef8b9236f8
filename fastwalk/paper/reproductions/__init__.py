"""The reproductions: the contract in `base`, then one a file."""

from fastwalk.paper.reproductions.algorithm3 import Algorithm3
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.reproductions.figure1 import Figure1
from fastwalk.paper.reproductions.figure2 import Figure2
from fastwalk.paper.reproductions.lemma1 import Lemma1
from fastwalk.paper.reproductions.lemma3 import Lemma3
from fastwalk.paper.reproductions.lemma4 import Lemma4
from fastwalk.paper.reproductions.propositions import Propositions
from fastwalk.paper.reproductions.theorem1 import Theorem1
from fastwalk.paper.reproductions.theorem2 import Theorem2
from fastwalk.paper.reproductions.theorem3 import Theorem3
from fastwalk.paper.reproductions.theorem4 import Theorem4
from fastwalk.paper.reproductions.theorem5 import Theorem5
from fastwalk.paper.reproductions.theorem6 import Theorem6
from fastwalk.paper.reproductions.theorem7 import Theorem7

_ALONE: list[type[Reproduction]] = [
    *(Figure1, Figure2),
    *(Theorem1, Theorem2, Theorem3, Theorem4, Theorem5, Theorem6, Theorem7),
]

# By the name that a user asks for, which is also their folder.
REPRODUCTIONS: dict[str, list[type[Reproduction]]] = {
    **{reproduction.name: [reproduction] for reproduction in _ALONE},
    "errata": [Algorithm3, Propositions, Lemma1, Lemma3, Lemma4],
}
