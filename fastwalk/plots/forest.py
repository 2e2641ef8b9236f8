"""Paired differences of final regret: a row for each comparison, with its interval."""

from matplotlib import rcParams, ticker

from fastwalk.plots import style
from fastwalk.plots.arrangement import check_size
from fastwalk.plots.figure import Picture
from fastwalk.plots.panels import format_axes, keep_every_value, log_axes, title_of
from fastwalk.results import summaries


def forest(picture: Picture, *, baseline: str | None = None, log: str = "none") -> None:
    """A mark is filled where the interval leaves out 0, and hollow where it doesn't."""
    study, title, log = (
        picture.study,
        title_of(picture.study.quantity),
        log_axes(log).replace("y", ""),
    )
    lines = summaries.differences(study, baseline)
    bases = {line.baseline: study.part(line.baseline, "policy") for line in lines if line.baseline}
    base, *other_bases = set(bases.values())
    across = f"{title} minus {'the other' if other_bases else study.label(base)}'s (95% interval)"

    rows = []
    for panel in picture.panels:
        styles = {series.groups[0]: series for series in panel.series}
        rows.append([(styles[line.group], line) for line in lines if line.group in styles])
    most = max(map(len, rows))
    check_size(len(rows), most)
    if picture.can_grow:
        tiers = len({panel.ax.get_position().y0 for panel in picture.panels})
        picture.figure.set_figheight(tiers * (7 + 1.9 * most) * rcParams["font.size"] / 72)

    before, left = None, 1.0
    for (ax, _), own in zip(picture.panels, rows, strict=True):
        if "x" in log:
            keep_every_value(ax, "x", [0, *(line.row["mean"] for _, line in own)])
        ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=rcParams["axes.linewidth"])
        names = []
        for place, (series, line) in enumerate(own):
            mean, low, high = (line.row[name] for name in ("mean", "low", "high"))
            ax.hlines(place, low, high, color=series.colour)
            ax.plot(
                *(mean, place, "o"),
                color=series.colour,
                markerfacecolor=series.colour if low > 0 or high < 0 else ax.get_facecolor(),
                markersize=rcParams["lines.markersize"] * 0.8,
            )
            against = (
                f" − {study.label(bases[line.baseline])}" if other_bases and line.baseline else ""
            )
            names.append(series.label + style.literal(against, 40))
        ax.margins(x=0.08)
        format_axes(ax, across, "", log)
        ax.set_yticks(range(len(names)), names)
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.grid(False, axis="y")
        ax.spines["left"].set_visible(False)
        # Rows are named once, unless they change from one panel to the next.
        ax.tick_params("y", length=0, labelleft=names != before or ax.get_position().x0 <= left)
        before, left = names, ax.get_position().x0
