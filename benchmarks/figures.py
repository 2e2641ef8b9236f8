"""What a benchmark reports: figures, some of them held to a target, and grids of numbers."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and not self.value >= self.at_least
        too_high = self.at_most is not None and not self.value <= self.at_most
        return not (too_low or too_high)

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:g}"
        return "" if self.at_most is None else f"≤ {self.at_most:g}"


class Grid(NamedTuple):
    heading: str  # of the rows
    rows: dict[str, dict[str, float]]  # a row may lack a column

    @property
    def columns(self) -> list[str]:
        return list({column: None for row in self.rows.values() for column in row})


Report = list[Figure | Grid]
