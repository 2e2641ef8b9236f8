"""Mean final regret against two parameters."""

import numpy as np
from matplotlib import rcParams
from matplotlib.colors import LogNorm, Normalize, to_rgb
from matplotlib.font_manager import FontProperties

from fastwalk.plots import style
from fastwalk.plots.figure import Picture
from fastwalk.plots.panels import final_title, name_ticks, points, spans_decades, text_width
from fastwalk.results import summaries
from fastwalk.results.selection import along

_TICKS = 12


def heatmap(picture: Picture) -> None:
    """A panel for each policy too. All share one scale of colour, logarithmic if that helps."""
    title, (across, up) = f"mean {final_title(picture.study)}", picture.across
    columns, rows = (
        {g.settings[name]: picture.value_text(g, name) for g in along(picture.groups, name)}
        for name in (across, up)
    )
    means = {line.group: line.row["mean"] for line in summaries.summary(picture.study)}
    values = [means[group] for group in picture.groups]
    norm = (LogNorm if spans_decades(values) else Normalize)(min(values), max(values))
    names = [style.literal(picture.setting_title(name, picture.groups)) for name in (across, up)]
    column_of, row_of = ({value: n for n, value in enumerate(side)} for side in (columns, rows))

    for ax, (series,) in picture.panels:
        cells = np.full((len(rows), len(columns)), np.nan)
        for group in series.groups:
            cells[row_of[group.settings[up]], column_of[group.settings[across]]] = means[group]
        image = ax.imshow(cells, norm=norm, origin="lower", aspect="auto", interpolation="none")
        ax.set(xlabel=names[0], ylabel=names[1])
        ax.grid(False)
    picture.figure.colorbar(image, ax=[panel.ax for panel in picture.panels], label=title)

    font = FontProperties(size=style.small_type())
    for ax, _ in picture.panels:
        (image,), (width, height) = ax.images, points(ax)
        name_ticks(ax, list(columns.values()), -(-len(columns) // _TICKS))
        step = -(-len(rows) // max(1, min(_TICKS, int(height / 1.4 / rcParams["font.size"]))))
        ax.set_yticks(range(0, len(rows), step), list(rows.values())[::step])
        if height / len(rows) < 1.5 * font.get_size_in_points():
            continue
        cells = np.array(np.ma.asarray(image.get_array()).filled(np.nan), float)
        texts = {at: _spell(mean) for at, mean in np.ndenumerate(cells) if not np.isnan(mean)}
        if text_width(max(texts.values(), key=len), font) < 0.8 * width / len(columns):
            for (row, column), text in texts.items():
                light = np.dot(to_rgb(image.cmap(norm(cells[row, column]))), [0.3, 0.59, 0.11])
                ink = "black" if light > 0.5 else "white"
                ax.text(column, row, text, ha="center", va="center", font=font, color=ink)


def _spell(mean: float) -> str:
    return f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:.3g}"
