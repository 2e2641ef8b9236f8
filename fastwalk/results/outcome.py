"""The results of one experiment. Every figure here counts finished seeds only."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.engine.quantities import QUANTITIES, RECORDS, STOPPING
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results import intervals
from fastwalk.results.contents import COUNTS, CURVES, NO_ADVERSARY, Entry, Parameter, Reader, pieces

if TYPE_CHECKING:
    import pandas as pd

    from fastwalk.graphs.graph import Graph

# Exact quantiles need whole columns in memory. More columns than fit here take more passes.
_QUANTILE_BYTES = 128 << 20


class Outcome:
    """One experiment's description and its seeds' results.

    A `quantity` is "regret" or a record. Its columns are playable nodes for "plays" and "covers",
    just one for "stopped", "recommended" and "shortfall", and checkpoints for the rest.
    """

    def __init__(self, reader: Reader, place: int) -> None:
        self._reader, self._place = reader, place
        self._entry = entry = reader.contents.entries[place]
        self.graph_name = str(entry.identity.graph)
        self.policy_name = str(entry.identity.policy)
        self.adversary_name = str(entry.identity.adversary)
        self.epochs = entry.identity.epochs
        self.epoch = entry.epoch  # at each checkpoint
        self.device = entry.device
        self.fingerprint = entry.fingerprint

    def __repr__(self) -> str:
        return f"<Outcome: {self._entry}>"

    def __str__(self) -> str:
        return str(self._entry)

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every resolved parameter, under names such as "graph.nodes" and "policy.scale"."""
        return dict(self._entry.parameters)

    @property
    def graph(self) -> "Graph":
        return self._reader.graph(self._entry.graph_key).graph

    @property
    def playable_nodes(self) -> Ints:
        """The positions in `graph` of the nodes that could be played."""
        return self._reader.graph(self._entry.graph_key).playable

    @property
    def playable(self) -> tuple[str, ...]:
        """Their labels."""
        labels = self.graph.labels
        return tuple(labels[node] for node in self.playable_nodes.tolist())

    def done(self) -> Flags:
        """Flag the seeds that are finished."""
        (done,) = done_flags([self])
        return np.pad(done, (0, self._reader.contents.seeds - len(done)))

    def rows(self, quantity: str = "regret", columns: int | slice = slice(None)) -> np.ndarray:
        """Return a row for each finished seed. Choose `columns` to hold less in memory."""
        done, shape = self.done(), np.empty(_width(self, quantity))[columns].shape
        found, filled = np.empty((done.sum(), *shape), QUANTITIES[quantity].dtype), 0
        for *_, piece in finished_pieces([self], quantity, [done]):
            found[filled : filled + len(piece)] = piece[:, columns]
            filled += len(piece)
        return found

    def final(self, quantity: str = "regret") -> Floats:
        """Return each finished seed's value at the horizon."""
        check_final(quantity)
        return self.rows(quantity, -1)

    def statistics(
        self, quantity: str = "regret", *, quantiles: Sequence[float] = ()
    ) -> "pd.DataFrame":
        """Return the mean, se and sd of each column, and each of `quantiles` under its own number.

        `low` to `high` is the mean's 95% interval. The index is the epoch, or the node's label.
        A number for each seed stands at the horizon, as it is stored and with no interval.
        """
        import pandas as pd

        if not all(0 <= level <= 1 for level in quantiles):
            raise FastwalkError(f"quantiles lie between 0 and 1, unlike {list(quantiles)}.")
        found = column_statistics(self, quantity, quantiles)
        if quantity in COUNTS:
            return pd.DataFrame(found, pd.Index(self.playable, name="node"))
        return pd.DataFrame(found, pd.Index(self.epoch[-len(found["mean"]) :], name="epoch"))

    def weighted_sums(self, weights: Floats, quantity: str = "regret") -> Floats:
        """Return each seed's row times `weights`, for every seed: NaN where it is unfinished."""
        done = self.done()
        sums = np.full(len(done), np.nan)
        for _, seeds, piece in finished_pieces([self], quantity, [done]):
            sums[seeds] = np.einsum("sc,c->s", piece, weights)
        return sums


# These are functions and not methods, since every method of an `Outcome` is public. Those that take
# several experiments, of one set of results, open its file once for them all.


def entry_of(outcome: Outcome) -> Entry:
    return outcome._entry


def is_replay(outcome: Outcome) -> bool:
    return outcome.graph_name.startswith("replay of ")


def check_final(quantity: str) -> None:
    """Refuse a quantity that has no one value at the horizon."""
    if quantity in COUNTS:
        raise FastwalkError(f"{quantity} has a value for each node, not one for each seed.")


def bounds(entry: Entry, quantity: str, epoch: Any = None) -> intervals.Bounds:
    """Return the least and the most that a seed's value can be at an epoch, by default the last."""
    identity = entry.identity
    epoch = identity.epochs if epoch is None else np.maximum(epoch, 1)
    most = epoch * entry.widest_gap
    if quantity == "regret":  # which can be negative where the best node changes
        return (0 if identity.adversary == NO_ADVERSARY and not identity.then else -most), most
    if quantity in ("best", "stopped", *COUNTS):
        return 0, epoch
    ceilings = {"dynamic": most, "shortfall": entry.widest_gap}
    return (0, ceilings[quantity]) if quantity in ceilings else (-math.inf, math.inf)


def column_statistics(
    outcome: Outcome, quantity: str, levels: Sequence[float] = ()
) -> dict[Any, Floats]:
    """Return `Outcome.statistics` as arrays."""
    width, done = _width(outcome, quantity), outcome.done()
    moments = intervals.Moments.of(np.empty((width, 0)))
    for *_, piece in finished_pieces([outcome], quantity, [done]):
        moments = moments.joined(intervals.Moments.of(piece.T.astype(float, copy=False)))
    limits = bounds(outcome._entry, quantity, outcome.epoch if quantity in CURVES else None)
    estimate = intervals.from_moments(moments, bounds=limits)._asdict()
    names = ("mean", "se", "sd") if quantity in STOPPING else ("mean", "se", "sd", "low", "high")
    found: dict[Any, Floats] = {name: estimate[name] for name in names}

    quantiles = np.full((len(levels), width), np.nan)
    if outcome._entry.identity.split:  # Its rows are means, which hide the spread of seeds.
        found["sd"] = np.full(width, np.nan)
    elif len(levels) and done.any():
        step = max(1, _QUANTILE_BYTES // (8 * int(done.sum())))
        for first in range(0, width, step):
            some = slice(first, first + step)
            rows = outcome.rows(quantity, some)
            quantiles[:, some] = np.quantile(rows, levels, 0, overwrite_input=True)
    return found | dict(zip(levels, quantiles, strict=True))


def done_flags(outcomes: Sequence[Outcome]) -> Iterator[Flags]:
    """Yield the flags of each experiment's finished rows."""
    return outcomes[0]._reader.done(outcome._place for outcome in outcomes)


def row_count(outcomes: Sequence[Outcome]) -> int:
    """Return the most rows, finished or not, that any of these experiments has."""
    return max(outcome._reader.contents.rows(outcome._place) for outcome in outcomes)


def finals(outcomes: Sequence[Outcome], quantity: str) -> Floats:
    """Return [experiment, seed]: values at the horizon, with NaN where unfinished."""
    check_final(quantity)
    if quantity == "recommended":
        raise FastwalkError("recommended names a node, so it has no mean. Summarise shortfall.")
    values = side_by_side(outcomes, quantity, slice(-1, None))[:, :, 0]
    if quantity == "stopped":  # a seed that never stopped took the whole horizon
        return np.where(values == 0, [[outcome.epochs] for outcome in outcomes], values)
    return values


def side_by_side(
    outcomes: Sequence[Outcome], quantity: str, columns: slice = slice(None)
) -> Floats:
    """Return [experiment, seed, column], with NaN where unfinished."""
    width = len(range(_width(outcomes[0], quantity))[columns])
    found = np.full((len(outcomes), row_count(outcomes), width), np.nan)
    for position, rows, piece in finished_pieces(outcomes, quantity, done_flags(outcomes)):
        found[position, rows] = piece[:, columns]
    return found


def finished_pieces(
    outcomes: Sequence[Outcome], quantity: str, chosen: Iterable[Flags]
) -> Iterator[tuple[int, Ints, np.ndarray]]:
    """Read each experiment's `chosen` seeds, which are finished, as many at once as fit in memory.

    Yields the experiment's position in `outcomes`, some of those seeds, and their rows.
    """
    with outcomes[0]._reader.reading() as read:
        for position, (outcome, flags) in enumerate(zip(outcomes, chosen, strict=True)):
            width = _width(outcome, quantity)
            for piece in pieces(range(len(flags)), 8 * width):
                some = flags[piece].nonzero()[0]
                if len(some):
                    rows = read(quantity, outcome._place, piece).reshape(-1, width)
                    whole = len(some) == len(rows)
                    yield position, piece.start + some, rows if whole else rows[some]


def _width(outcome: Outcome, quantity: str) -> int:
    """Return the number of columns of a quantity, or refuse one that wasn't recorded."""
    contents = outcome._reader.contents
    if quantity not in QUANTITIES:
        raise unknown("quantity", quantity, QUANTITIES)
    if quantity not in contents.quantities:
        how = f"Run with --record {quantity}." if quantity in RECORDS else "`identify` does."
        raise FastwalkError(f"these results don't record {quantity}. {how}")
    return math.prod(contents.row_shape(quantity, outcome._place))
