"""`Results`: what a run returns, and what `load` reads."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from fastwalk.errors import FastwalkError
from fastwalk.results import selection, summaries
from fastwalk.results.exponents import exponents
from fastwalk.results.identity import Ingredient
from fastwalk.results.outcome import Outcome, entry_of
from fastwalk.results.readers import FileReader, Reader
from fastwalk.results.selection import Group
from fastwalk.results.study import Study
from fastwalk.results.tabulating import for_a_paper

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

# The built-in policies that had no `scale` in release 1, which ran them at 1.
_GAINED_SCALE = ("ucb-v", "thompson", "model-ucb", "model-thompson", "guarded-ucb")


class Results:
    """Experiments and their seeds' results, in memory or in a file: a sequence of `Outcome`s.

    Results in a file are read piece by piece when asked for, so they may be larger than memory,
    and a run may still be writing them. An unfinished seed is never counted.
    """

    def __init__(self, reader: Reader, indices: list[int] | None = None) -> None:
        contents = reader.contents
        chosen = range(len(contents.entries)) if indices is None else indices
        self._reader = reader
        self._whole = [Group([Outcome(reader, index)]) for index in chosen]
        self._chosen = self._whole
        _settle_gained_scale(self._whole)
        self.path = reader.path
        self.seeds = contents.seeds  # finished or not
        self.root_seed = contents.root_seed
        self.record = contents.record
        self.provenance = contents.provenance
        self.swept = selection.swept(self._whole)  # a selection keeps these as they are

    def __len__(self) -> int:
        return len(self._chosen)

    def __iter__(self) -> Iterator[Outcome]:
        return (group.outcomes[0] for group in self._chosen)

    @overload
    def __getitem__(self, position: int) -> Outcome: ...

    @overload
    def __getitem__(self, position: slice) -> Self: ...

    def __getitem__(self, position: int | slice) -> Outcome | Self:
        if isinstance(position, slice):
            return self._only(self._chosen[position])
        return self._chosen[position].outcomes[0]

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
        chosen = self._chosen
        for key, wanted in {**(where or {}), **more}.items():
            chosen = selection.matching(chosen, selection.full_name(self._chosen, key), wanted)
        return self._only(chosen)

    def summary(
        self,
        quantity: str | None = None,
        *,
        confidence: float = 0.95,
        over: str | Iterable[str] | None = None,
    ) -> "pd.DataFrame":
        """A row for each experiment, on its final regret or another recorded `quantity`.

        `seeds` counts those finished, and `low` to `high` is the interval for the mean.
        Experiments that differ only in `over`, such as "graph.seed", are pooled in one row, whose
        interval allows for graphs and seeds both. `pooled` counts them.

        For the results of `identify`, the quantity is "stopped" by default, here and in every other
        table and plot. `error` and `capped` are then the shares of seeds that named a wrong node,
        and that hadn't stopped by the horizon. Those count as stopping there.
        """
        return _frame(summaries.summary(study_of(self, quantity, confidence, over)))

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
        return _frame(summaries.differences(study_of(self, quantity, confidence, over), baseline))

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
        `since` is the least value to fit. The exponent is NaN where a mean isn't positive.
        """
        return _frame(exponents(study_of(self, quantity, confidence), against, since))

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
        """Policies by graphs, in "latex" or "markdown": mean ± interval, with the best in bold.

        With a `baseline`, the differences from it. `labels` renames policies, graphs and so on.
        """
        study = study_of(self, quantity, confidence, over, labels)
        if baseline is None:
            return for_a_paper(study, summaries.summary(study), format)
        return for_a_paper(study, summaries.differences(study, baseline), format)

    def to_xarray(self) -> "xr.Dataset":
        """Every seed's results, with swept parameters as coordinates. Unfinished seeds are NaN."""
        from fastwalk.results.labelled import to_dataset

        return to_dataset(self._reader, self._indices(), study_of(self))

    def plot(self, kind: str | None = None, **options: Any) -> "Axes":
        """Draw the results, a panel for each graph, and return the first panel.

        | kind | shows | its own options |
        |---|---|---|
        | curves | regret against the epoch | band, overlay |
        | distribution | a histogram of final regret | |
        | tail | the share of seeds above each final regret | |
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
        from fastwalk.plots import results as plots

        over, labels = options.pop("over", None), options.pop("labels", None)
        study = study_of(self, options.get("quantity"), over=over, labels=labels)
        return plots.draw(study, kind, options)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write these experiments to a results file of their own, which a run can extend."""
        from fastwalk.results.merging import save

        save(self._reader, self._indices(), path, overwrite)

    def _indices(self) -> list[int]:
        return [outcome._index for outcome in self]

    def _only(self, groups: list[Group]) -> Self:
        if not groups:
            raise FastwalkError("that selects nothing.")
        narrowed = copy.copy(self)
        narrowed._chosen = groups
        return narrowed


def study_of(
    results: Results,
    quantity: str | None = None,
    confidence: float = 0.95,
    over: str | Iterable[str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Study:
    chosen, whole, of_rules = results._chosen, results._whole, "stopped" in results.record
    return Study(chosen, whole, results.swept, of_rules, quantity, confidence, over, labels)


def load(path: str | os.PathLike[str]) -> Results:
    """The results in a file, which a run may still be writing."""
    return Results(FileReader(path))


def _settle_gained_scale(groups: Sequence[Group]) -> None:
    """Such a policy has the setting in all its experiments if one gives it, and otherwise in none.

    Release 1's results can thus join a sweep of it. And beside `ucb:scale=0.1`, a plain `ucb-v`
    adds no column to a table and no experiment to `select(scale=1)`, just as in release 1.
    """
    policies = [group.identity.policy for group in groups]
    tuned = {policy.name for policy in policies if "scale" in dict(policy.given)}
    for group, policy in zip(groups, policies, strict=True):
        if policy.name in _GAINED_SCALE:
            if Ingredient("policy code", policy.name) in entry_of(group.outcomes[0]).digests:
                continue  # a plug-in of the same name
            if policy.name in tuned:
                group.settings.setdefault("policy.scale", 1.0)
            else:
                group.settings.pop("policy.scale", None)


def _frame(lines: Sequence[summaries.Line]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([line.row for line in lines])
