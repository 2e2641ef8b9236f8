"""The contract of a reproduction."""

import abc
from typing import ClassVar, Self

from matplotlib.axes import Axes

from fastwalk.paper.lab import Lab
from fastwalk.paper.verdicts import Finding


class Reproduction(abc.ABC):
    """One section of the report. A subclass is a dataclass whose fields are its measurements."""

    name: ClassVar[str]  # of its files
    title: ClassVar[str]
    caption: ClassVar[str]

    @classmethod
    @abc.abstractmethod
    def measure(cls, lab: Lab) -> Self:
        """Run the experiments."""

    @abc.abstractmethod
    def findings(self) -> list[Finding]:
        """Judge each claim by the measurements alone."""

    @abc.abstractmethod
    def draw(self) -> Axes:
        """Draw the figure, and return one of its panels."""
