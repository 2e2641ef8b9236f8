"""`Results`, which a run returns, and `load` and `merge`, which make them from files."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from fastwalk import files
from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath
from fastwalk.results import shards, statistics
from fastwalk.results.combination import combine, parts_of
from fastwalk.results.contents import Reader
from fastwalk.results.exponents import exponents
from fastwalk.results.formatting import for_a_paper
from fastwalk.results.hdf5 import FileReader
from fastwalk.results.outcome import Outcome
from fastwalk.results.panels import Plot
from fastwalk.results.table import Row, Table
from fastwalk.results.writer import write_whole

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes


class Results:
    """Experiments and their seeds' results, in memory or in a file: a sequence of `Outcome`s.

    Results in a file are read piece by piece when asked for, so they may be larger than memory,
    and a run may still be writing them. An unfinished seed is never counted.
    """

    def __init__(self, reader: Reader, places: Sequence[int] | None = None) -> None:
        self._reader, contents = reader, reader.contents
        outcomes = [Outcome(reader, place) for place in places or range(len(contents.entries))]
        self._table = Table.of(outcomes, of_rules="stopped" in contents.record)
        self.path = reader.path
        self.seeds = contents.seeds  # finished or not
        self.root_seed = contents.root_seed
        self.record = contents.record
        self.provenance = contents.provenance
        self.swept = self._table.swept  # a selection keeps these as they are

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Outcome]:
        return (row.outcomes[0] for row in self._table)

    @overload
    def __getitem__(self, position: int) -> Outcome: ...

    @overload
    def __getitem__(self, position: slice) -> Self: ...

    def __getitem__(self, position: int | slice) -> Outcome | Self:
        if isinstance(position, slice):
            return self._only(self._table.rows[position])
        return self._table.rows[position].outcomes[0]

    def __repr__(self) -> str:
        place = f"in {self.path}" if self.path else "in memory"
        plural = "" if len(self) == 1 else "s"
        return f"<Results {place}: {len(self):,} experiment{plural} × {self.seeds:,} seeds>"

    def select(self, where: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """The experiments with this graph, policy, adversary, `epochs` or parameter.

        `policy="ucb"` is UCB with any parameters, and `policy="ucb:scale=0.1"` or `scale=0.1` is
        narrower. A list stands for any of its values. Where two parts have a parameter of one
        name, say which: `select({"policy.scale": 0.1})`.
        """
        chosen = self._table
        for key, wanted in {**(where or {}), **more}.items():
            chosen = chosen.where(self._table.full_name(key), wanted)
        return self._only(chosen.rows)

    def summary(
        self,
        quantity: str | None = None,
        *,
        confidence: float = 0.95,
        over: str | Iterable[str] | None = None,
        above: float | None = None,
    ) -> "pd.DataFrame":
        """A row for each experiment, on its final regret or another recorded `quantity`.

        `seeds` counts those finished, and `low` to `high` is the interval for the mean.
        Experiments that differ only in `over`, such as "graph.seed", are pooled in one row, whose
        interval allows for graphs and seeds both. `pooled` counts them.
        `above` adds the share of seeds that ended over that value, with its exact interval.

        For the results of `identify`, the quantity is "stopped" by default, here and in every other
        table and plot. `error` and `capped` are then the shares of seeds that named a wrong node,
        and that hadn't stopped by the horizon. Those count as stopping there, so with any of them
        the mean is only a lower bound, and `high` is infinite.
        """
        return _frame(statistics.summary(self._table.asking(quantity, confidence, over), above))

    def differences(
        self,
        baseline: str | None = None,
        *,
        quantity: str | None = None,
        confidence: float = 0.95,
        over: str | Iterable[str] | None = None,
    ) -> "pd.DataFrame":
        """Each policy's final regret minus the baseline's, paired by seed.

        Without a baseline, every pair of policies for which all else is the same. Rules are
        paired only at the same δ and ε.
        `share_lower` is the share of seeds in which the policy ended below the baseline.
        """
        table = self._table.asking(quantity, confidence, over)
        return _frame(statistics.differences(table, baseline))

    def exponents(
        self,
        against: str = "epochs",
        *,
        since: float | None = None,
        quantity: str | None = None,
        confidence: float = 0.95,
    ) -> "pd.DataFrame":
        """The a in mean regret ≈ c·Tᵃ, with an interval; or against a parameter in place of T.

        Experiments that differ only in `against` are fitted together, by their final regret.
        One with no other horizon is fitted along its own curve, from a tenth of its horizon.
        `since` is the least value to fit. The exponent is NaN where a mean isn't positive, or no
        power law `fits`. `first_slope` and `last_slope` are the slopes at the two ends.
        """
        return _frame(exponents(self._table.asking(quantity, confidence), against, since))

    def table(
        self,
        format: str = "markdown",
        *,
        baseline: str | None = None,
        quantity: str | None = None,
        confidence: float = 0.95,
        over: str | Iterable[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> str:
        """Policies by graphs, in "latex" or "markdown": each mean with its interval.

        Bold marks the best of a column, and all that can't be told from it. With a `baseline`, the
        cells are the differences from it. `labels` renames policies, graphs and so on.
        """
        table = self._table.asking(quantity, confidence, over, labels)
        if baseline is None:
            return for_a_paper(statistics.summary(table), format)
        return for_a_paper(statistics.differences(table, baseline), format)

    def to_xarray(self) -> "xr.Dataset":
        """Every seed's results, with swept parameters as coordinates. Unfinished seeds are NaN."""
        from fastwalk.results.dataset import to_dataset

        return to_dataset(self._reader.contents, self._table)

    def plot(self, kind: str | None = None, **options: Any) -> "Axes":
        """Draw the results, a panel for each graph, and return the first panel.

        | kind | shows | its own options |
        |---|---|---|
        | curves | regret against the epoch | band, overlay |
        | distribution | a histogram of final regret | |
        | tail | the share of seeds at or above each final regret | band |
        | parameter | final regret against a swept parameter | x, band, overlay |
        | heatmap | mean final regret against two | x, y |
        | plays | the share of epochs in which each node was played | |
        | forest | paired differences of final regret, with intervals | baseline |
        | delta | rules' stopping epochs against ln(1/δ), beside the yardsticks | band |

        The default is "curves", and for rules "distribution", or "delta" where δ is swept.
        All take `over` and `labels`, as `table` does; `colours`, by name or as a list;
        `size` in inches and `font_size` in points; and `ax`: an Axes, or one for each panel.
        All but "delta" take `quantity`, and all but the heat map `log`: "x", "y", "xy" or "none".
        `band` is "sd", "quantiles" (5% to 95%), "interval" (95%, of the mean) or "none".
        `overlay(ax, outcome, colour)` is called after each curve is drawn; for "parameter" it
        gets the list of the line's outcomes.
        """
        plot = Plot(self._table, kind, options)

        from fastwalk.results import charts  # Only now, since it loads Matplotlib.

        return charts.draw(plot)

    @files.one_command()
    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write these experiments to a results file of their own, which a run can extend."""
        if self.path:
            files.note_input(self.path)
        files.check_output(path, overwrite)
        write_whole(path, combine([parts_of(self._reader, [outcome._place for outcome in self])]))

    def _only(self, rows: Sequence[Row]) -> Self:
        if not rows:
            raise FastwalkError("that selects nothing.")
        narrowed = copy.copy(self)
        narrowed._table = self._table.with_rows(rows)
        return narrowed


def table_of(results: Results) -> Table:
    """The table of experiments behind results. It is no method, since those are all public."""
    return results._table


def load(path: FilePath) -> Results:
    """The results in a file, which a run may still be writing."""
    return Results(FileReader(path))


@files.one_command()
def merge(paths: Iterable[FilePath], out: FilePath, *, overwrite: bool = False) -> Results:
    """Join the shards of a run, or files of different experiments, into the results file `out`.

    Merged shards equal the run that was never cut. Results that one run couldn't have put in one
    file are refused, and so are shards of which one is missing.
    """
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    readers = {str(reader.path): reader for reader in map(FileReader, paths)}
    if not readers:
        raise FastwalkError("there is no file to merge.")
    for name in readers:
        files.note_input(name)
    files.check_output(out, overwrite)
    joined = combine([parts_of(reader) for reader in readers.values()], whole=True)
    shards.check_complete(
        {name: reader.contents.shard for name, reader in readers.items() if reader.contents.shard},
        ((str(entry), joined.finished(n)) for n, entry in enumerate(joined.contents.entries)),
    )
    write_whole(out, joined)
    return load(out)


def _frame(table: Table) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(table.records())
