"""The picture of a trace: regret, what was played, and why, over one axis of epochs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

POINTS = 2_000  # on a curve
MOST_NODES = 9  # with a colour of their own
_BINS = 100
_OTHERS = "#c8c8c8"


@dataclass(frozen=True)
class Seed:
    """What one seed did in a range of epochs."""

    title: str
    epochs: range
    regret: Floats  # [epoch]
    played: Ints  # [epoch]: the node
    labels: Sequence[str]  # by the policy's numbers
    nodes: int  # that are playable
    best: int
    best_changes: bool  # If so, `best` is best only on average.
    scores: Floats | None  # [row, node], for every `stride`th epoch; NaN in the warm-up
    stride: int
    scores_are_chances: bool  # Otherwise they are indices.


def draw(seed: Seed) -> "Figure":
    from matplotlib.ticker import MaxNLocator, StrMethodFormatter

    shown = _shown(seed)
    scored = seed.scores is not None and not np.isnan(seed.scores).all()
    with style.style():
        figure = style.figure(8, 6.8 if scored else 4.8)
        axes = figure.subplots(2 + scored, sharex=True)
        some = np.unique(np.linspace(0, len(seed.epochs) - 1, POINTS).astype(int))
        marker = "." if len(some) < 30 else ""
        axes[0].plot(seed.epochs[0] + some, seed.regret[some], "k", marker=marker)
        axes[0].set(ylabel="regret", title=style.literal(seed.title, 80))
        if np.ptp(axes[0].get_ylim()) > 100:  # The ticks are then whole numbers.
            axes[0].yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        _draw_plays(axes[1], seed, shown)
        if scored:
            _draw_scores(axes[2], seed, shown)
        axes[-1].set(xlabel="epoch", xlim=(seed.epochs[0] - 0.5, seed.epochs[-1] + 0.5))
        axes[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes[-1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        figure.legend(
            *axes[1].get_legend_handles_labels(), loc="outside right center", title="node"
        )
        figure.align_ylabels()
    return figure


def _shown(seed: Seed) -> Ints:
    """The best node first, whether or not it was played, and then those played most."""
    plays = np.bincount(seed.played, minlength=seed.nodes)
    plays[seed.best] = plays.max() + 1
    return np.argsort(-plays, kind="stable")[:MOST_NODES]


def _draw_plays(ax: "Axes", seed: Seed, shown: Ints) -> None:
    epochs = len(seed.epochs)
    size = -(-epochs // _BINS)
    edges = np.append(np.arange(0, epochs, size), epochs)
    ranks = np.full(seed.nodes, len(shown))
    ranks[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(edges) - 1))
    np.add.at(counts, (ranks[seed.played], np.arange(epochs) // size), 1)
    tops = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts / np.diff(edges), axis=0)])
    names = [style.literal(seed.labels[v], 24) for v in shown]
    names[0] += " (best on average)" if seed.best_changes else " (best)"
    for rank, name in enumerate([*names, "others"][: seed.nodes]):
        colour = f"C{rank}" if rank < len(shown) else _OTHERS
        place = edges + seed.epochs[0] - 0.5
        ax.stairs(tops[rank + 1], place, baseline=tops[rank], fill=True, color=colour, label=name)
    ax.set(ylabel="share of plays" if size > 1 else "played", ylim=(0, 1))
    if size == 1:
        ax.set_yticks([])


def _draw_scores(ax: "Axes", seed: Seed, shown: Ints) -> None:
    assert seed.scores is not None
    step = -(-len(seed.scores) // POINTS)
    epochs, scores = seed.epochs[:: seed.stride * step], seed.scores[::step]
    others = np.delete(scores, shown, axis=1)
    if others.size:
        ax.fill_between(epochs, others.min(axis=1), others.max(axis=1), color=_OTHERS, alpha=0.6)
    for rank, v in list(enumerate(shown))[::-1]:
        ax.plot(epochs, scores[:, v], color=f"C{rank}", lw=1 if rank else 1.8)
    if seed.scores_are_chances:
        ax.set(ylabel="probability", ylim=(0, None))
        return
    ax.set_ylabel("index")
    # The first indices are often huge, and would flatten all that follow.
    later = scores[len(scores) // 20 :, shown]
    if (later := later[np.isfinite(later)]).size and (span := np.ptp(later)):
        ax.set_ylim(later.min() - 0.08 * span, later.max() + 0.08 * span)
