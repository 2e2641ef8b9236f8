"""The statistics of a table of experiments: summaries, paired differences, ties and curves.

A statistic is a function from a `Batch` of rows to some columns. To add one, write it here and list
it in `summary` or `differences`. DataFrames, CSV, JSON and the printed table all show it then.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats
from fastwalk.errors import FastwalkError
from fastwalk.results import intervals, outcome
from fastwalk.results.contents import Entry, pieces
from fastwalk.results.outcome import Outcome, entry_of
from fastwalk.results.table import Row, Table

Columns = dict[str, Any]

MAX_PAIRS = 500_000
HIGHER_IS_BETTER = ("reward", "best")
QUANTILES = {"q05": 0.05, "median": 0.5, "q95": 0.95}
SHARES = ("share_lower", "error", "capped", "above", "above_low", "above_high")
"""The columns that are shares of the seeds. The others are in the quantity's own units."""
NOTES = {
    "error": "error is the share of seeds that named a wrong node, capped or not.",
    "capped": "capped is the share that hadn't stopped by T.",
    "above": "above is the share of seeds that ended over {threshold:,g}, with its interval.",
}
"""What a printed table says of its columns. Braces name a cell."""

_ROUNDING = 1e-9  # A gap that is within this share of epsilon counts as equal to it.
_RULE_TARGETS = ("policy.delta", "policy.epsilon")


class Batch(NamedTuple):
    """Rows that are worked on together, and their seeds' final values."""

    table: Table
    values: Floats  # [row, pooled experiment, seed], and NaN where a seed doesn't count
    baselines: Floats | None  # the same of the rows' baselines, if they have them

    @property
    def net(self) -> Floats:
        """What the statistics are of: the values, less the baselines'."""
        return self.values if self.baselines is None else self.values - self.baselines


def summary(table: Table, above: float | None = None) -> Table:
    """Add the mean of the final values, with its interval, and their spread."""
    statistics: list[Callable[[Batch], Columns]] = [_mean, _quantiles]
    if table.quantity == "stopped":
        statistics.append(_errors)
    if above is not None:
        _check_threshold(table, above)
        table = table.with_rows(row.plus({"threshold": above}) for row in table)
        statistics.append(functools.partial(_share_above, above))
    return _with_statistics(table, table.settings, statistics)


def differences(table: Table, baseline: str | None) -> Table:
    """Return policy minus baseline, seed by seed, wherever all else was the same for both."""
    if any(name.partition(".")[0] == "policy" for name in table.over):
        raise FastwalkError("differences are between policies, so policies can't be pooled.")
    rows = []
    for row, base in _rivals(table, baseline):
        ours, theirs = _paired_off(row, base) if table.over else (row.outcomes, base.outcomes)
        if ours:
            cells = {**row.cells, "baseline": base["policy"]}
            rows.append(Row(row.identity, ours, cells, Row(base.identity, theirs, base.cells)))
    if not rows:
        shared = "horizon, δ and ε" if table.of_rules else "adversary and horizon"
        raise FastwalkError(
            f"there is nothing to compare: no two policies share a graph, {shared}."
        )
    graph, policy, *others = table.settings
    settings = graph, policy, "baseline", *others
    return _with_statistics(table.with_rows(rows), settings, [_mean, _share_lower])


def _mean(batch: Batch) -> Columns:
    """The mean and its interval, which has no end on a side where seeds were capped."""
    table, values, baselines = batch
    bounds = tuple(np.array([_bounds(row, table.quantity) for row in table]).T)
    if baselines is None:
        found = intervals.interval(values, table.confidence, bounds, pooled=True)
    else:
        found = intervals.difference(values, baselines, table.confidence, bounds, pooled=True)
        # A precision may give one side thousands of times the other's seeds. All of them count.
        precise = [any(entry.precision for entry in _entries(row)) for row in table]
        if any(precise) and values.shape[1] == 1:
            own, base = (
                intervals.interval(_finals(side, table.quantity)[:, 0], table.confidence, bounds)
                for side in zip(*map(_sides, table), strict=True)
            )
            unlike, apart = precise & (own.seeds != base.seeds), intervals.unpaired(own, base)
            for name in "mean", "se", "low", "high":
                getattr(found, name)[unlike] = getattr(apart, name)[unlike]
    if table.quantity == "stopped":
        found.high[[is_capped(row) for row in table]] = math.inf
        found.low[[bool(row.baseline and is_capped(row.baseline)) for row in table]] = -math.inf
    return found._asdict() | {"sd": _of_single_seeds(table, found.sd)}


def _quantiles(batch: Batch) -> Columns:
    found = _of_single_seeds(batch.table, _quantiles_by_row(batch.values))
    return dict(zip(QUANTILES, found, strict=True))


def _share_lower(batch: Batch) -> Columns:
    """The share of seeds in which the policy ended below its baseline."""
    gaps = batch.net
    return {"share_lower": _of_single_seeds(batch.table, _share(gaps < 0, gaps))}


def _errors(batch: Batch) -> Columns:
    """The shares of a rule's seeds that named a wrong node, and that never stopped.

    A node is wrong if it is over epsilon below the best. A seed that never stopped names one too.
    """
    table, outcomes = batch.table, [o for row in batch.table for o in row.outcomes]
    epsilon = [[[o.parameters.get("policy.epsilon", 0)] for o in row.outcomes] for row in table]
    stopped = outcome.side_by_side(outcomes, "stopped").reshape(batch.values.shape)
    shortfall = _finals(table.rows, "shortfall")
    wrong = shortfall > np.array(epsilon, float) * (1 + _ROUNDING)
    return {"error": _share(wrong, batch.values), "capped": _share(stopped == 0, batch.values)}


def _share_above(threshold: float, batch: Batch) -> Columns:
    """The share of seeds over a threshold, with its interval."""
    flags = np.where(np.isnan(batch.values), np.nan, batch.values > threshold)
    share, low, high = intervals.share(flags, batch.table.confidence)
    return {"above": share, "above_low": low, "above_high": high}


def _precision(batch: Batch) -> Columns:
    """The precision that chose the number of seeds, and whether they fell short of it."""
    asked = ({entry.precision for entry in _entries(row) if entry.precision} for row in batch.table)
    texts = np.array([" or ".join(sorted(own)) or None for own in asked], object)
    short = [any(entry.short for entry in _entries(row)) for row in batch.table]
    return {"precision": texts, "short": np.array(short)}


def _pool_size(batch: Batch) -> Columns:
    return {"pooled": (~np.isnan(batch.net)).any(axis=2).sum(axis=1)}


def leaders(table: Table) -> list[Row]:
    """Of summaries or exponents, the best row and all that can't be told from it.

    A mean over capped seeds is only a lower bound, so it may tie with the best but never leads.
    """
    sign = -1 if table.quantity in HIGHER_IS_BETTER else 1
    scores = {row: sign * row[table.figure] for row in table if math.isfinite(row[table.figure])}
    best = min((score for row, score in scores.items() if row["high"] != math.inf), default=None)
    if best is None:
        return []
    rows = [row for row in scores if scores[row] >= best]
    if table.figure == "exponent":
        samples, bounds = {row: sign * row["seed_slopes"] for row in rows}, intervals.UNBOUNDED
    else:
        samples = {}
        for batch in _batches(table.with_rows(rows)):
            samples.update(zip(batch.table, sign * batch.values, strict=True))
        ends = sign * np.array([_bounds(row, table.quantity) for row in rows])
        bounds = ends.min(), ends.max()
    tied = intervals.tied(list(samples.values()), table.confidence, bounds)
    return [*(row for row in scores if scores[row] < best), *itertools.compress(samples, tied)]


def curve(row: Row, quantity: str, spread: bool) -> Columns:
    """Return the mean, interval and sd at each checkpoint, and with `spread` the quantiles."""
    first, *others = row.outcomes
    if not others:  # Its seeds can be read piece by piece.
        levels = QUANTILES if spread else {}
        found = outcome.column_statistics(first, quantity, list(levels.values()))
        return found | {name: found[level] for name, level in levels.items()}
    if any((other.epoch != first.epoch).any() for other in others):
        raise FastwalkError("curves with different checkpoints can't be pooled.")
    parts = []
    for piece in pieces(range(len(first.epoch)), len(others) * outcome.row_count(row.outcomes)):
        values = outcome.side_by_side(row.outcomes, quantity, piece)
        values = intervals.balanced(values.transpose(2, 0, 1))
        bounds = _bounds(row, quantity, first.epoch[piece])
        parts.append(intervals.interval(values, bounds=bounds, pooled=True)._asdict())
        if spread:
            parts[-1].update(zip(QUANTILES, _quantiles_by_row(values), strict=True))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def final_values(row: Row, quantity: str) -> Floats:
    """The final value of every seed that counts in a row."""
    values = _finals([row], quantity)
    return values[~np.isnan(values)]


def tail(row: Row, quantity: str) -> Columns:
    """The share of seeds at or above each `x`, as `mean`, with the interval that `above` has.

    The x fall from the greatest: every one of the worst seeds, and ever fewer of the rest.
    """
    worst_first, pooled = np.sort(final_values(row, quantity))[::-1], len(row.outcomes) > 1
    count = len(worst_first)
    ranks = np.geomspace(1, max(count, 1), 200 if pooled else 2000).round().astype(int)
    ranks = np.unique(ranks[ranks <= count])
    x = worst_first[ranks - 1]
    low, high = intervals.share_interval(ranks, count)
    if pooled:
        values = _finals([row], quantity)[0]
        for place, threshold in enumerate(x):
            flags = np.where(np.isnan(values), np.nan, values >= threshold)
            _, low[place], high[place] = intervals.share(flags)
    return {"x": x, "mean": ranks / count, "low": low, "high": high}


def require_single_seeds(rows: Iterable[Row], what: str) -> None:
    """Refuse `what` if any of the rows is of a split experiment."""
    for row in filter(is_split, rows):
        raise FastwalkError(
            f"{what} needs single seeds, and {row.outcomes[0]} has the means of ensembles. "
            "Run it without --split."
        )


def is_split(row: Row) -> bool:
    """Whether each of its seeds stands for an ensemble's mean."""
    return bool(row.identity.split)


def is_capped(row: Row) -> bool:
    """Whether any seed of a rule hadn't stopped by the horizon."""
    return bool((outcome.side_by_side(row.outcomes, "stopped") == 0).any())


def _with_statistics(
    table: Table, settings: Sequence[str], statistics: Sequence[Callable[[Batch], Columns]]
) -> Table:
    """The table with these statistics' columns, to be reported after `settings`."""
    statistics = [*statistics, _pool_size] if table.over else statistics
    if any(entry.precision for row in table for entry in _entries(row)):
        statistics = [_precision, *statistics]
    columns: Columns = {}
    found = {}
    for batch in _batches(table):
        for statistic in statistics:
            columns |= statistic(batch)
        by_row = zip(*(column.tolist() for column in columns.values()), strict=True)
        for row, cells in zip(batch.table, by_row, strict=True):
            found[row] = row.plus(dict(zip(columns, cells, strict=True)))
    return table.with_rows([found[row] for row in table], [*settings, *columns])


def _batches(table: Table) -> Iterator[Batch]:
    """Read the rows: those of one shape together, as many as fit in a piece of memory."""
    by_shape = defaultdict(list)
    for row in table:
        counts = [outcome.row_count(side.outcomes) for side in _sides(row)]
        by_shape[len(row.outcomes), *counts].append(row)
    for (size, *seeds), rows in by_shape.items():
        for piece in pieces(range(len(rows)), 8 * size * max(seeds)):
            sides = zip(*map(_sides, rows[piece]), strict=True)
            own, *base = (_finals(side, table.quantity)[:, :, : min(seeds)] for side in sides)
            yield Batch(table.with_rows(rows[piece]), own, base[0] if base else None)


def _sides(row: Row) -> list[Row]:
    return [row, row.baseline] if row.baseline else [row]


def _entries(row: Row) -> list[Entry]:
    return [entry_of(o) for side in _sides(row) for o in side.outcomes]


def _finals(rows: Sequence[Row], quantity: str) -> Floats:
    """Return [row, experiment, seed], reading an experiment once however many rows it is in."""
    distinct = dict.fromkeys(o for row in rows for o in row.outcomes)
    places = {o: place for place, o in enumerate(distinct)}
    values = outcome.finals(list(places), quantity)
    return intervals.balanced(values[[[places[o] for o in row.outcomes] for row in rows]])


def _bounds(row: Row, quantity: str, epoch: Any = None) -> intervals.Bounds:
    """Bounds that hold for all of a row's experiments. They hold for a baseline's too."""
    floors, ceilings = zip(
        *(outcome.bounds(entry_of(o), quantity, epoch) for o in row.outcomes), strict=True
    )
    return functools.reduce(np.minimum, floors), functools.reduce(np.maximum, ceilings)


def _share(flags: Flags, values: Floats) -> Floats:
    """For each row, the share of its seeds that are flagged."""
    counted = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray((flags & counted).sum(axis=(1, 2)) / counted.sum(axis=(1, 2)))


def _quantiles_by_row(values: Floats) -> Floats:
    """Return [level, row]: the `QUANTILES` of each row's values that aren't NaN."""
    values, levels = values.reshape(len(values), -1), list(QUANTILES.values())
    found = np.full((len(levels), len(values)), np.nan)
    some = ~np.isnan(values).all(axis=1)
    if some.any():  # `nanquantile` is slow, since it takes rows one at a time.
        quantile = np.nanquantile if np.isnan(values[some]).any() else np.quantile
        found[:, some] = quantile(values[some], levels, axis=1)
    return found


def _of_single_seeds(table: Table, figures: Floats) -> Floats:
    """Withhold a figure of each row where ensembles hide the single seeds."""
    return np.where([is_split(row) for row in table], np.nan, figures)


def _check_threshold(table: Table, threshold: float) -> None:
    if not isinstance(threshold, int | float | np.number) or not math.isfinite(threshold):
        raise FastwalkError(f"--above takes a number, not {threshold!r}.")
    require_single_seeds(table, "--above")
    for row in table:
        if table.quantity == "stopped" and threshold >= row["epochs"] and is_capped(row):
            raise FastwalkError(
                f"some seeds were capped at T = {row['epochs']:,}, so --above must be under that."
            )


def _paired_off(row: Row, base: Row) -> tuple[list[Outcome], list[Outcome]]:
    """Return the experiments of two pools that differ only in their policy, in one order."""
    ours, theirs = (
        {entry_of(o).identity.without(["policy"]): o for o in side.outcomes} for side in (row, base)
    )
    both = [setting for setting in ours if setting in theirs]
    return [ours[setting] for setting in both], [theirs[setting] for setting in both]


def _rivals(table: Table, baseline: str | None) -> Iterator[tuple[Row, Row]]:
    """Each row with the baseline to set it against. Without a baseline, every pair."""
    # A rule's δ and ε say what is asked of it, so only rules that share them are rivals.
    targets = _RULE_TARGETS if table.of_rules else ()
    bases = set(table)
    if baseline is not None:
        stored = {row: entry_of(row.outcomes[0]).identity.without(targets) for row in table}
        exact = {row for row in table if str(stored[row].policy) == baseline}
        bases = exact or set(table.where("policy", baseline))
    rivalries = defaultdict(list)
    for row in table:
        rivalries[row.identity.without(["policy"]), *map(row.get, targets)].append(row)
    counts = [(len(rivals), len(bases.intersection(rivals))) for rivals in rivalries.values()]
    if (pairs := sum(own * (size - 1) - math.comb(own, 2) for size, own in counts)) > MAX_PAIRS:
        raise FastwalkError(
            f"{pairs:,} pairs of policies are over the limit of {MAX_PAIRS:,}. Name one policy "
            "with --baseline, or choose some experiments with --where, or select()."
        )
    for rivals in rivalries.values():
        for place, base in enumerate(rivals):
            if base in bases:
                before = itertools.filterfalse(bases.__contains__, rivals[:place])
                yield from ((row, base) for row in (*before, *rivals[place + 1 :]))
