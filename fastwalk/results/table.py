"""The table of experiments, on which all analysis works: selecting, grouping, pooling and naming.

It has a row for each experiment, and a column for each setting. A statistic adds columns. This is
no DataFrame, since importing pandas takes half as long as a usual run.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.contents import (
    ALL,
    CONDITIONS,
    NO_ADVERSARY,
    PARTS,
    Identity,
    NamedPart,
    phrase,
    split_name,
)
from fastwalk.results.outcome import Outcome, entry_of


@dataclass(eq=False)
class Row:
    """One experiment, or several that are analysed as one. `row[name]` is a setting or a figure."""

    identity: Identity  # less the settings in `over`
    outcomes: Sequence[Outcome]
    cells: Mapping[str, Any]
    over: Sequence[str] = ()  # the settings in which its experiments differ
    baseline: "Row | None" = None  # in a difference; its outcomes pair off with these
    slopes: Floats | None = None  # in a row of exponents, each seed's

    def __getitem__(self, name: str) -> Any:
        return self.cells[name]

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def get(self, name: str) -> Any:
        return self.cells.get(name)

    def plus(self, cells: Mapping[str, Any]) -> "Row":
        """A copy with more cells."""
        return Row(self.identity, self.outcomes, {**self.cells, **cells}, self.over, self.baseline)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of experiments, and what is asked of them: a `quantity` at a `confidence`."""

    rows: Sequence[Row]
    whole: Sequence[Row]  # those before any selection, so that selecting changes no name
    swept: tuple[str, ...]  # the settings that tell rows apart, beyond their parts and horizons
    of_rules: bool  # whether these are results of `identify`
    quantity: str
    confidence: float = 0.95
    over: tuple[str, ...] = ()  # the settings that have been pooled
    columns: tuple[str, ...] = ()  # those to report, once a statistic has been added

    @classmethod
    def of_outcomes(cls, outcomes: Iterable[Outcome], of_rules: bool) -> "Table":
        """A row for each experiment.

        A parameter is swept if it was set by hand somewhere and takes more than one value. One that
        merely follows from the graph or the horizon, as a learning rate does, isn't.
        """
        rows = [Row(entry_of(o).identity, [o], entry_of(o).settings) for o in outcomes]
        table = cls(rows, rows, (), of_rules, "stopped" if of_rules else "regret")
        typed = dict.fromkeys(
            f"{kind}.{key}"
            for kind in PARTS
            for part in dict.fromkeys(getattr(row.identity, kind) for row in rows)
            for key, _ in part.given
        )
        swept = tuple(name for name in (*typed, *CONDITIONS) if len(table.values(name)) > 1)
        return dataclasses.replace(table, swept=swept)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, position: int) -> Row:
        return self.rows[position]

    def of(self, quantity: str | None, confidence: float = 0.95) -> "Table":
        """The same rows, for statistics of another quantity. None leaves it as it is."""
        if not 0 < confidence < 1:
            raise FastwalkError(
                f"confidence must lie between 0 and 1, such as 0.95, not {confidence}."
            )
        return dataclasses.replace(self, quantity=quantity or self.quantity, confidence=confidence)

    def with_rows(self, rows: Iterable[Row], columns: Iterable[str] = ()) -> "Table":
        return dataclasses.replace(self, rows=list(rows), columns=tuple(columns) or self.columns)

    def records(self) -> list[dict[str, Any]]:
        """The columns to report, row by row."""
        return [{name: row.cells.get(name) for name in self.columns} for row in self.rows]

    @functools.cached_property
    def settings(self) -> tuple[str, ...]:
        """The settings that a report names: parts, horizon, what is swept and conditions in use."""
        names = dict.fromkeys([*self.swept, *filter(self._uses, CONDITIONS)])
        kept = (name for name in names if not {name, name.partition(".")[0]} & {*self.over})
        return *PARTS, "epochs", *kept

    def values(self, name: str) -> list[Any]:
        """The distinct values of a column, in order of appearance."""
        values = dict.fromkeys([row.cells.get(name) for row in self.rows])
        return [value for value in values if value is not None]

    def is_numeric(self, name: str) -> bool:
        return not any(isinstance(value, str | bool) for value in self.values(name))

    def full_name(self, name: str) -> str:
        """The setting that a user means: "scale" is "policy.scale" if nothing else has a scale."""
        known = dict.fromkeys([*(key for row in self.rows for key in row.cells), *self.over])
        name = "epochs" if name == "T" else str(name).replace("-", "_")
        fitting = [key for key in known if key.partition(".")[2] == name]
        # Where no experiment has phases, "period" is still the adversary's.
        shadowed = fitting and name in CONDITIONS and not self._uses(name)
        if name in known and not shadowed:
            return name
        if len(fitting) > 1:
            raise FastwalkError(f"{name!r} could be {' or '.join(fitting)}. Say which.")
        if not fitting:
            raise unknown("parameter", name, known)
        return fitting[0]

    def where(self, name: str, wanted: Any) -> "Table":
        """The rows whose setting is `wanted`, or one of `wanted`. Each must match something."""
        choices = list(wanted) if isinstance(wanted, list | tuple | set | np.ndarray) else [wanted]
        if name == "then" and not choices:
            choices = [None]
        chosen: set[Row] = set()
        for choice in choices:
            found = _matching(self.rows, name, choice)
            if not found:
                raise unknown(name, str(choice), map(str, self.values(name)))
            chosen.update(found)
        return self.with_rows(row for row in self.rows if row in chosen)

    def along(self, name: str) -> "Table":
        """The rows that have the setting, in its order if it is a number."""
        rows = [row for row in self.rows if row.get(name) is not None]
        if self.is_numeric(name):
            rows.sort(key=lambda row: row[name])
        return self.with_rows(rows)

    def group_by(self, *, but: Sequence[str]) -> list["Table"]:
        """Cut the table into those whose rows differ only in the settings named."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.identity.without(but)].append(row)
        return [self.with_rows(rows) for rows in groups.values()]

    def as_one_row(self, but: Sequence[str]) -> Row:
        """All the experiments of rows that differ only in the settings named."""
        first, identity = self.rows[0], self.rows[0].identity.without(but)
        shared = {
            name: value
            for name, value in first.cells.items()
            if name not in but and all(row.get(name) == value for row in self.rows)
        }
        outcomes = [outcome for row in self.rows for outcome in row.outcomes]
        parts = {kind: identity.setting(kind) for kind in PARTS}
        return Row(identity, outcomes, shared | parts, over=but)

    def pooled(self, over: str | Iterable[str] | None) -> "Table":
        """One row for the experiments that differ only in the settings named."""
        asked = [over] if isinstance(over, str) else list(over or ())
        if not (names := tuple(dict.fromkeys(map(self.full_name, asked)))):
            return self
        if "epochs" in names:
            raise FastwalkError("horizons can't be pooled. Choose one, or fit exponents.")
        if "split" in names:
            raise FastwalkError("the ensembles of --split can't be pooled with plain seeds.")
        groups = self.group_by(but=names)
        for name in names:
            if len(groups) == len(self.group_by(but=[other for other in names if other != name])):
                raise FastwalkError(
                    f"there is nothing to pool: no two experiments differ only in {name}. Sweep it."
                )
        rows = [group.as_one_row(names) for group in groups]
        return dataclasses.replace(self, rows=rows, over=names)

    def _uses(self, condition: str) -> bool:
        return any(getattr(row.identity, condition) != CONDITIONS[condition] for row in self.rows)


class Names:
    """What a table's rows are called where people read them, with the user's `labels`."""

    def __init__(self, table: Table, labels: Mapping[str, str] | None = None) -> None:
        self._table, self._labels = table, dict(labels or {})
        self.check("label", self._labels)

    def words(self, row: Row, without: Sequence[str] = ()) -> dict[str, NamedPart]:
        """The name of each field of a row's identity that is worth naming."""
        words = {kind: self.part(row, kind, without) for kind in PARTS if kind not in without}
        if words.get("adversary") == NO_ADVERSARY:
            del words["adversary"]
        for name in (*CONDITIONS, "epochs"):
            value = row.identity.setting(name)
            shown = name in self._table.settings and name not in (*row.over, *without)
            if shown and value not in (None, "none"):
                words[name] = NamedPart(phrase(name, value))
        return {kind: word for kind, word in words.items() if word != ALL}

    def part(self, row: Row, kind: str, without: Sequence[str] = ()) -> NamedPart:
        """A row's graph, policy or adversary. Beside "ucb:scale=0.1", "ucb" is "ucb:scale=1"."""
        part: NamedPart = getattr(row.identity, kind)
        defaults = self._defaults.get((kind, part.name))
        if not defaults and not without:
            return part
        hidden = (*row.over, *without)
        given = ((defaults or {}) | dict(part.given)).items()
        return NamedPart(part.name, tuple([p for p in given if f"{kind}.{p[0]}" not in hidden]))

    def label(self, word: NamedPart) -> str:
        """A word as text. A label for "ucb" also makes "ucb:scale=1" into "Label (scale=1)"."""
        text = str(word)
        if text in self._labels or word.name not in self._labels:
            return str(self._labels.get(text, text))
        return f"{self._labels[word.name]} ({', '.join(map('='.join, word.given))})"

    def check(self, option: str, names: Iterable[str]) -> None:
        """Refuse a label or colour for something that isn't there."""
        if names := list(names):
            words = dict.fromkeys(word for row in self._table for word in self.words(row).values())
            known = dict.fromkeys(text for word in words for text in (str(word), word.name))
            for name in names:
                if name not in known:
                    raise unknown(f"name to {option}", str(name), known)

    @functools.cached_property
    def _defaults(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each kind and name of part, the defaults of the parameters that some of them set.

        A default that follows from the graph or the horizon has no one value, and is left out.
        """
        namesakes = defaultdict(list)
        for row in self._table.whole:
            for kind in PARTS:
                part = getattr(row.identity, kind)
                namesakes[kind, part.name].append((dict(part.given), row))
        found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for (kind, name), parts in namesakes.items():
            for key in dict.fromkeys(key for given, _ in parts for key in given):
                unset = self._table.with_rows(row for given, row in parts if key not in given)
                if len(values := unset.values(f"{kind}.{key}")) == 1:
                    found[kind, name][key] = _spell(values[0])
        return dict(found)


def _matching(rows: Sequence[Row], name: str, wanted: Any) -> list[Row]:
    """The rows with a setting. A part matches by its name, and any parameters that are given."""
    if name not in (*PARTS, "then"):
        return [row for row in rows if _same(row.get(name), wanted)]
    text = "none" if wanted is None else str(wanted)
    part_name, given = split_name(text)
    given = {key.replace("-", "_"): value for key, value in given.items()}

    def fits(row: Row) -> bool:
        if name == "then":  # of those graphs, only the parameters given are kept
            later = row.identity.then
            return any(p.name == part_name and given.items() <= set(p.given) for p in later)
        return getattr(row.identity, name).name == part_name and all(
            _same(row.get(f"{name}.{key}"), value) for key, value in given.items()
        )

    return [row for row in rows if row[name] == text or fits(row)]


def _same(value: Any, wanted: Any) -> bool:
    """Whether a stored value is the one that was typed, perhaps as text."""
    if isinstance(value, bool):
        return str(value).lower() == str(wanted).lower()
    if isinstance(value, int | float):
        try:
            return value == wanted or value == float(wanted)
        except (TypeError, ValueError):
            return False
    return value is not None and value == str(wanted)


def _spell(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else specs.spell(value)
