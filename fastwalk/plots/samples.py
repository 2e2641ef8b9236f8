"""The histogram of sampled lengths."""

from typing import TYPE_CHECKING

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS = 60


def draw(lengths: Floats, name: str, ax: "Axes | None") -> "Axes":
    """Draw the share of walks in each bin, on a logarithmic axis."""
    low, high = float(lengths.min()), float(lengths.max())
    if (lengths == lengths.round()).all():  # Bins with unequal numbers of integers would comb.
        step = np.ceil((high - low + 1) / BINS)
        edges = np.arange(low - 0.5, high + step, step)
    else:
        edges = np.histogram_bin_edges(lengths, BINS)
    with style.style():
        ax = ax or style.figure().subplots()
        ax.stairs(np.histogram(lengths, edges)[0] / len(lengths), edges, fill=True)
        ax.axvline(lengths.mean(), color="black", ls="--", label=f"mean {lengths.mean():.4g}")
        ax.set(xlabel="length", ylabel="share of walks", yscale="log")
        ax.set_title(f"{len(lengths):,} walks on {style.literal(name, 60)}")
        ax.legend()
    return ax
