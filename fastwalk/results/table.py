"""The table of experiments, on which all analysis works: selecting, grouping, pooling and naming.

It has a row for each experiment, and a column for each setting. A statistic adds columns. This is
no DataFrame, since importing pandas takes half as long as a usual run.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from fastwalk import specs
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

    identity: Identity  # as people read it: with swept defaults, and without what was pooled
    outcomes: Sequence[Outcome]
    cells: Mapping[str, Any]
    baseline: "Row | None" = None  # in a difference; its outcomes pair off with these

    def __getitem__(self, name: str) -> Any:
        return self.cells[name]

    def get(self, name: str) -> Any:
        return self.cells.get(name)

    def plus(self, cells: Mapping[str, Any]) -> "Row":
        """Return a copy with more cells."""
        return Row(self.identity, self.outcomes, {**self.cells, **cells}, self.baseline)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of experiments, and what is asked of them: a `quantity` at a `confidence`."""

    rows: Sequence[Row]
    of_rules: bool  # whether these are results of `identify`
    quantity: str
    confidence: float = 0.95
    swept: tuple[str, ...] = ()  # the settings that tell rows apart, beyond parts and horizons
    over: tuple[str, ...] = ()  # the settings that have been pooled
    labels: Mapping[str, str] = field(default_factory=dict)  # the user's own names
    columns: tuple[str, ...] = ()  # those to report, once a statistic has been added

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], of_rules: bool) -> "Table":
        """Return a row for each experiment.

        A parameter is swept if it was set by hand somewhere and takes more than one value. One that
        merely follows from the graph or the horizon, as a learning rate does, isn't.
        """
        rows = [Row(entry_of(o).identity, [o], entry_of(o).settings) for o in outcomes]
        table = cls(rows, of_rules, "stopped" if of_rules else "regret")
        typed = [f"{kind}.{key}" for kind in PARTS for key in _name_defaults(rows, kind)]
        swept = tuple(name for name in (*typed, *CONDITIONS) if len(table.values(name)) > 1)
        return replace(table, swept=swept)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def asking(
        self,
        quantity: str | None = None,
        confidence: float = 0.95,
        over: str | Iterable[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Table":
        """Return the table for the arguments that the methods of `Results` share."""
        if not 0 < confidence < 1:
            raise FastwalkError(
                f"confidence must lie between 0 and 1, such as 0.95, not {confidence}."
            )
        table = self._pooled([over] if isinstance(over, str) else over or ())
        labels = dict(labels or {})
        table.check_names("label", labels)
        quantity = quantity or self.quantity
        return replace(table, quantity=quantity, confidence=confidence, labels=labels)

    def with_rows(self, rows: Iterable[Row], columns: Iterable[str] = ()) -> "Table":
        return replace(self, rows=list(rows), columns=tuple(columns) or self.columns)

    def records(self) -> list[dict[str, Any]]:
        """Return the columns to report, row by row."""
        return [{name: row.get(name) for name in self.columns} for row in self.rows]

    @property
    def figure(self) -> str:
        """The column that `low` and `high` are the interval of."""
        return "mean" if "mean" in self.columns else "exponent"

    @functools.cached_property
    def settings(self) -> tuple[str, ...]:
        """The settings that a report names: parts, horizon, what is swept and conditions in use."""
        names = dict.fromkeys([*self.swept, *filter(self._uses, CONDITIONS)])
        kept = (name for name in names if not {name, name.partition(".")[0]} & {*self.over})
        return *PARTS, "epochs", *kept

    def values(self, name: str) -> list[Any]:
        """Return the distinct values of a column, in order of appearance."""
        values = dict.fromkeys([row.cells.get(name) for row in self.rows])
        return [value for value in values if value is not None]

    def shared(self, names: Iterable[str]) -> list[str]:
        """Return those of the columns in which all rows are alike."""
        return [name for name in names if len({row.get(name) for row in self.rows}) == 1]

    def is_numeric(self, name: str) -> bool:
        return not any(isinstance(value, str | bool) for value in self.values(name))

    def full_name(self, name: str) -> str:
        """Return the setting that a user means: "scale" is "policy.scale", if that is the one."""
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
        """Return the rows whose setting is `wanted`, or one of `wanted`. Each must match a row."""
        choices = list(wanted) if isinstance(wanted, list | tuple | set | np.ndarray) else [wanted]
        chosen: set[Row] = set()
        for choice in [None] if name == "then" and not choices else choices:
            found = _matching(self.rows, name, choice)
            if not found:
                raise unknown(name, str(choice), map(str, self.values(name)))
            chosen.update(found)
        return self.with_rows(row for row in self.rows if row in chosen)

    def along(self, name: str) -> "Table":
        """Return the rows that have the setting, in its order if it is a number."""
        rows = [row for row in self.rows if row.get(name) is not None]
        if self.is_numeric(name):
            rows.sort(key=lambda row: row[name])
        return self.with_rows(rows)

    def group_by(self, *, but: Sequence[str]) -> dict[Identity, "Table"]:
        """Cut the table into those whose rows differ only in these settings, by all the others."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.identity.without(but)].append(row)
        return {identity: self.with_rows(rows) for identity, rows in groups.items()}

    def as_one_row(self, but: Sequence[str]) -> Row:
        """Join all the experiments of rows that differ only in the settings named."""
        first, outcomes = self.rows[0], [outcome for row in self for outcome in row.outcomes]
        cells = {name: first[name] for name in self.shared(first.cells) if name not in but}
        stored = entry_of(outcomes[0]).identity.without(but)
        cells |= {kind: stored.setting(kind) for kind in PARTS}
        return Row(first.identity.without(but), outcomes, cells)

    def words(self, identity: Identity) -> dict[str, NamedPart]:
        """Return the name of each field of an identity that is worth naming."""
        words = {kind: getattr(identity, kind) for kind in PARTS}
        for name in "epochs", *CONDITIONS:
            if name in self.settings and identity.setting(name) not in (None, "none"):
                words[name] = NamedPart(phrase(name, identity.setting(name)))
        return {name: word for name, word in words.items() if word not in (ALL, NO_ADVERSARY)}

    def label(self, word: NamedPart) -> str:
        """Return a word as text. A label for "ucb" makes "ucb:scale=1" into "Label (scale=1)"."""
        if str(word) in self.labels or word.name not in self.labels:
            return str(self.labels.get(str(word), word))
        return f"{self.labels[word.name]} ({', '.join(map('='.join, word.given))})"

    def name(self, identity: Identity) -> str:
        """Return an identity as people read it, such as "ucb, delay 10"."""
        return ", ".join(map(self.label, self.words(identity).values()))

    def check_names(self, option: str, names: Mapping[str, Any]) -> None:
        """Refuse a label or colour for something that isn't there."""
        words = (word for row in self for word in self.words(row.identity).values())
        known = {text: word for word in words for text in (str(word), word.name)} if names else {}
        for name in names:
            if name not in known:
                raise unknown(f"name to {option}", str(name), known)

    def _pooled(self, over: Iterable[str]) -> "Table":
        """Return one row for the experiments that differ only in the settings named."""
        names = tuple(dict.fromkeys(map(self.full_name, over)))
        if not names:
            return self
        if "epochs" in names:
            raise FastwalkError("horizons can't be pooled. Choose one, or fit exponents.")
        if "split" in names:
            raise FastwalkError("the ensembles of --split can't be pooled with plain seeds.")
        groups = self.group_by(but=names).values()
        for name in names:
            if len(groups) == len(self.group_by(but=[other for other in names if other != name])):
                raise FastwalkError(
                    f"there is nothing to pool: no two experiments differ only in {name}. Sweep it."
                )
        return replace(self, rows=[group.as_one_row(names) for group in groups], over=names)

    def _uses(self, condition: str) -> bool:
        return any(getattr(row.identity, condition) != CONDITIONS[condition] for row in self.rows)


def _name_defaults(rows: Sequence[Row], kind: str) -> list[str]:
    """Rename "ucb" as "ucb:scale=1" beside "ucb:scale=0.1". Return the parameters set by hand.

    A default that follows from the graph or the horizon has no one value, and is left out.
    """
    parts: list[NamedPart] = [getattr(row.identity, kind) for row in rows]
    typed = dict.fromkeys((part.name, key) for part in parts for key, _ in part.given)
    defaults: dict[str, dict[str, str]] = defaultdict(dict)
    for name, key in typed:
        unset = [part.name == name and key not in dict(part.given) for part in parts]
        values = {row.get(f"{kind}.{key}") for row in compress(rows, unset)} - {None}
        if len(values) == 1:
            (value,) = values
            defaults[name][key] = f"{value:g}" if isinstance(value, float) else specs.spell(value)
    named = {p: p._replace(given=(*(defaults[p.name] | dict(p.given)).items(),)) for p in parts}
    if len(set(named.values())) == len(named):  # or two parts would be taken for one
        for row, part in zip(rows, parts, strict=True):
            row.identity = row.identity._replace(**{kind: named[part]})  # type: ignore[arg-type]
    return list(dict.fromkeys(key for _, key in typed))


def _matching(rows: Sequence[Row], name: str, wanted: Any) -> list[Row]:
    """Return the rows with a setting. A part matches by its name, and any parameters given."""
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
    """Return whether a stored value is the one that was typed, perhaps as text."""
    if isinstance(value, bool):
        return str(value).lower() == str(wanted).lower()
    if isinstance(value, int | float):
        try:
            return value == wanted or value == float(wanted)
        except (TypeError, ValueError):
            return False
    return value is not None and value == str(wanted)
