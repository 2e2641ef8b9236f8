"""Summaries and paired differences of seeds' final values, as lines of a table."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.results import estimates
from fastwalk.results.contents import pieces
from fastwalk.results.identity import CONDITIONS, PARTS
from fastwalk.results.outcome import Outcome, columns_of, entry_of, finals
from fastwalk.results.selection import Group, matching
from fastwalk.results.study import Study

Row = dict[str, Any]

MAX_PAIRS = 500_000
_ROUNDING = 1e-9  # A gap that is within this share of epsilon counts as equal to it.
_RULE_TARGETS = ("policy.delta", "policy.epsilon")


class Line(NamedTuple):
    """A row of a table, and what it is about."""

    row: Row
    group: Group
    baseline: Group | None = None


def summary(study: Study) -> list[Line]:
    def read(outcomes: list[Outcome]) -> Floats:
        return finals(outcomes, study.quantity)

    def spread(values: Floats) -> estimates.Columns:
        levels = estimates.quantiles(values, [0.05, 0.5, 0.95])
        return dict(zip(("q05", "median", "q95"), levels, strict=True))

    names = (*PARTS, "epochs", *study.columns)
    found = _estimated(study, [g.outcomes for g in study.groups], read, spread)
    if study.quantity == "stopped":
        found = [row | stopping_shares(g) for row, g in zip(found, study.groups, strict=True)]
    return [
        line(settings(group, names) | figures, group)
        for group, figures in zip(study.groups, found, strict=True)
    ]


def differences(study: Study, baseline: str | None) -> list[Line]:
    """Policy minus baseline, seed by seed, wherever all else was the same for both."""

    def read(pairs: list[tuple[Outcome, Outcome]]) -> Floats:
        places = {o: n for n, o in enumerate(dict.fromkeys(itertools.chain(*pairs)))}
        values = finals(list(places), study.quantity)
        return values[[places[own] for own, _ in pairs]] - values[[places[b] for _, b in pairs]]

    def share_lower(gaps: Floats) -> estimates.Columns:
        with np.errstate(invalid="ignore"):
            return {"share_lower": (gaps < 0).sum(axis=(1, 2)) / (gaps == gaps).sum(axis=(1, 2))}

    compared = comparisons(study, baseline)
    names = ("adversary", "epochs", *study.columns)
    found = _estimated(study, [pairs for _, _, pairs in compared], read, share_lower)
    return [
        line(
            settings(group, ("graph", "policy"))
            | {"baseline": base.settings["policy"]}
            | settings(group, names)
            | figures,
            group,
            base,
        )
        for (group, base, _), figures in zip(compared, found, strict=True)
    ]


def comparisons(
    study: Study, baseline: str | None
) -> list[tuple[Group, Group, list[tuple[Outcome, Outcome]]]]:
    """Each group and its baseline, with their experiments in pairs."""
    if any(name.partition(".")[0] == "policy" for name in study.over):
        raise FastwalkError("differences are between policies, so policies can't be pooled.")
    found = []
    for group, base in _rivals(study, baseline):
        if study.over:
            theirs = {entry_of(o).identity.without(["policy"]): o for o in base.outcomes}
            ours = {entry_of(o).identity.without(["policy"]): o for o in group.outcomes}
            pairs = [(outcome, theirs[key]) for key, outcome in ours.items() if key in theirs]
        else:
            pairs = [(group.outcomes[0], base.outcomes[0])]
        if pairs:
            found.append((group, base, pairs))
    if not found:
        shared = "horizon, δ and ε" if study.of_rules else "adversary and horizon"
        raise FastwalkError(
            f"there is nothing to compare: no two policies share a graph, {shared}."
        )
    return found


def stopping_shares(group: Group) -> dict[str, float]:
    """The shares of a rule's finished seeds that named a wrong node, and that never stopped.

    A node is wrong if it is over epsilon below the best. A seed that never stopped names one too.
    """
    epsilon = np.array([[o.parameters.get("policy.epsilon", 0)] for o in group.outcomes], float)
    stopped, shortfall = (
        estimates.balanced(columns_of(group.outcomes, quantity, slice(None))[None, :, :, 0])[0]
        for quantity in ("stopped", "shortfall")
    )
    counts = {"error": shortfall > epsilon * (1 + _ROUNDING), "capped": stopped == 0}
    finished = np.count_nonzero(~np.isnan(stopped)) or np.nan
    return {name: np.count_nonzero(flags) / finished for name, flags in counts.items()}


def line(row: Row, group: Group, baseline: Group | None = None) -> Line:
    """Conditions go last, so that the columns of release 1 keep their places."""
    for name in CONDITIONS:
        if name in row:
            row[name] = row.pop(name)
    return Line(row, group, baseline)


def settings(group: Group, names: Sequence[str]) -> Row:
    return {name: group.settings.get(name) for name in names}


def _rivals(study: Study, baseline: str | None) -> Iterator[tuple[Group, Group]]:
    """Each group with the baseline to set it against. Without a baseline, every pair."""
    # A rule's δ and ε say what is asked of it, so only rules that share them are rivals.
    targets = _RULE_TARGETS if study.of_rules else ()
    groups, bases = study.groups, set(study.groups)
    if baseline is not None:
        exact = {g for g in groups if str(g.identity.without(targets).policy) == baseline}
        bases = exact or set(matching(groups, "policy", baseline))
    rivalries = defaultdict(list)
    for group in groups:
        rivalries[group.identity.without(["policy"]), *map(group.settings.get, targets)].append(
            group
        )
    counts = [(len(rivals), len(bases.intersection(rivals))) for rivals in rivalries.values()]
    if (pairs := sum(own * (size - 1) - own * (own - 1) // 2 for size, own in counts)) > MAX_PAIRS:
        raise FastwalkError(
            f"{pairs:,} pairs of policies are over the limit of {MAX_PAIRS:,}. Name one policy "
            "with --baseline, or choose some experiments with --where, or select()."
        )
    for rivals in rivalries.values():
        for place, base in enumerate(rivals):
            if base in bases:
                before = itertools.filterfalse(bases.__contains__, rivals[:place])
                yield from ((group, base) for group in (*before, *rivals[place + 1 :]))


def _estimated(
    study: Study,
    pools: Sequence[Sequence[Any]],
    read: Callable[[list[Any]], Floats],
    more: Callable[[Floats], estimates.Columns],
) -> list[Row]:
    """The figures of each pool, whose members `read` turns into [member, seed].

    Pools of one size are worked on together, as many as fit in a piece of memory.
    """
    seeds = len(study.groups[0].outcomes[0].done())
    by_size = defaultdict(list)
    for place, pool in enumerate(pools):
        by_size[len(pool)].append(place)
    rows: dict[int, Row] = {}
    for size, places in by_size.items():
        for piece in pieces(range(len(places)), 8 * size * seeds):
            values = read([member for place in places[piece] for member in pools[place]])
            values = estimates.balanced(values.reshape(len(places[piece]), size, seeds))
            columns = estimates.estimate(values, study.confidence)
            pooled = columns.pop("pooled")
            columns |= more(values) | ({"pooled": pooled} if study.over else {})
            cells = zip(*(column.tolist() for column in columns.values()), strict=True)
            for place, row in zip(places[piece], cells, strict=True):
                rows[place] = dict(zip(columns, row, strict=True))
    return [rows[place] for place in range(len(pools))]
