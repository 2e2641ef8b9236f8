"""A drawing like the paper's Figure 2: the nodes on a circle, and the exit at its centre."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from fastwalk.arrays import Floats, Ints
from fastwalk.graphs.analysis import values
from fastwalk.graphs.graph import Graph
from fastwalk.plots import style

WHOLE = 40  # the most nodes of a graph that is drawn whole
EXCERPT = 20  # the nodes drawn of a larger one
ARROWS = 120  # the most edges between nodes
NUMBERED = 30  # the most of those that leave room for their probabilities
EXIT_RADIUS = 0.1
INK, FAINT = "#333333", "#b8b8b8"


def draw(graph: Graph, ax: Axes | None = None) -> Axes:
    """Draw the graph, or of a large one the part that matters most, coloured by value."""
    shown = np.arange(graph.nodes) if graph.nodes <= WHOLE else _excerpt(graph)
    moves = graph.matrix[shown][:, shown].toarray()
    loops = moves.diagonal().copy()
    np.fill_diagonal(moves, 0)
    arrows = int(np.count_nonzero(moves))
    notes = []
    if len(shown) < graph.nodes:
        notes.append(f"{len(shown)} of {graph.nodes:,} nodes: the best, and where its walks go")
    if arrows > ARROWS:
        moves.flat[np.argsort(-moves, axis=None, kind="stable")[ARROWS:]] = 0
        notes.append(f"the {ARROWS} likeliest of {arrows:,} moves between nodes")

    with style.style():
        ax = ax or style.figure(7.5, 6.8).add_subplot()
        circle = _Circle(ax, len(shown), numbered=len(shown) <= 12 and arrows <= NUMBERED)
        for node, exits in enumerate(graph.exit_probability[shown]):
            circle.exit(node, exits)
            circle.loop(node, loops[node])
        for source, target in zip(*np.nonzero(moves), strict=True):
            circle.move(source, target, moves[source, target])
        circle.nodes([graph.labels[node] for node in shown.tolist()], values(graph)[shown], loops)
        ax.set_title("\n".join([style.literal(graph.name, 70), *notes]))
    return ax


def _excerpt(graph: Graph) -> Ints:
    """The best node and those that its walks soon visit most; then the next best."""
    value = values(graph)
    where = np.zeros(graph.nodes)
    where[value.argmax()] = 1
    visits = where * 1e6
    for _ in range(EXCERPT):
        where = where @ graph.matrix
        visits += where
    return np.sort(np.lexsort((value, visits))[-EXCERPT:])


class _Circle:
    """Draws on the unit circle, clockwise from the top. Points are complex numbers."""

    def __init__(self, ax: Axes, nodes: int, *, numbered: bool) -> None:
        self.ax, self.numbered = ax, numbered
        self.place = 1j * np.exp(-2j * np.pi * np.arange(nodes) / nodes)
        self.radius = min(0.11, 1.9 / nodes)
        self.written: list[complex] = []
        ax.set_aspect("equal")
        ax.set_axis_off()

    def exit(self, node: int, probability: float) -> None:
        at = self.place[node]
        if probability:
            start, end = at * (1 - self.radius), at * EXIT_RADIUS
            self._arrow(np.linspace(start, end, 3), probability, FAINT)
            self._number(at * 0.5, probability, "#777777")

    def loop(self, node: int, probability: float) -> None:
        at, radius = self.place[node], self.radius
        if probability:
            turn = np.exp(1j * np.linspace(-2.45, 2.45, 9))
            self._arrow(at * (1 + radius * (1.45 + 0.75 * turn)), probability, INK)
            self._number(at * (1 + radius * 2.2), probability, INK)

    def move(self, source: int, target: int, probability: float) -> None:
        start, end = self.place[source], self.place[target]
        # Bowed to its right, which parts it from the edge back, and enough to miss the exit.
        middle, right = (start + end) / 2, -1j * (end - start) / abs(end - start)
        bow = 0.14 * abs(end - start)
        if abs(middle + bow * right / 2) < 2 * EXIT_RADIUS:
            bow = 2 * (2 * EXIT_RADIUS - (middle / right).real)
        t = np.linspace(0, 1, 200)
        curve = start * (1 - t) + end * t + 2 * t * (1 - t) * bow * right
        curve = curve[np.minimum(abs(curve - start), abs(curve - end)) >= self.radius]
        self._arrow(curve[np.linspace(0, len(curve) - 1, 4, dtype=int)], probability, INK)
        spots = curve[len(curve) * np.array([8, 6, 10, 5, 12, 4, 14, 3, 16]) // 20]
        self._number(max(spots, key=self._room), probability, INK)

    def _room(self, at: complex) -> float:
        """How clear a spot is of the numbers so far, up to 1 for clear enough."""
        apart = at - np.array(self.written)
        return float(np.maximum(abs(apart.real) / 0.17, abs(apart.imag) / 0.07).min(initial=1))

    def nodes(self, labels: list[str], value: Floats, loops: Floats) -> None:
        low, high = value.min(), value.max()
        # Only the light part of the map, so that labels can be read on it.
        colours = ListedColormap(colormaps["YlOrRd"](np.linspace(0, 0.6, 256)))
        scale = ScalarMappable(Normalize(low, high if high > low else low + 1), colours)
        inside = max(map(len, labels)) <= 3
        fills = scale.to_rgba(value)
        for at, label, fill, loop in zip(self.place, labels, fills, loops, strict=True):
            self.ax.add_patch(Circle((at.real, at.imag), self.radius, fc=fill, ec=INK, zorder=3))
            if inside:
                self._text(at, style.literal(label), size=min(12, 150 * self.radius))
            else:
                self._caption(at, style.literal(label, 20), loop > 0)
        self.ax.add_patch(Circle((0, 0), EXIT_RADIUS, color=INK, zorder=3))
        self._text(0j, "exit", color="white", size=8)
        reach = 1 + 2.9 * self.radius + (0 if inside else 0.4)
        self.ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
        if high > low:
            self.ax.figure.colorbar(scale, ax=self.ax, label="value", shrink=0.5)

    def _caption(self, at: complex, label: str, looped: bool) -> None:
        """A label outside its node: level where there is room, and along the radius otherwise."""
        beyond, right = at * (1 + (3.2 if looped else 1.6) * self.radius), at.real > -1e-9
        align = "left" if right else "right"
        if len(self.place) <= 12:
            self._text(beyond, label, size=8, ha="center" if abs(at.real) < 0.1 else align)
        else:
            angle = np.angle(at if right else -at, deg=True)
            self._text(beyond, label, size=7, ha=align, rotation=angle, rotation_mode="anchor")

    def _arrow(self, points: Any, probability: float, colour: str) -> None:
        # A smooth curve, with the inner points for controls, that passes halfway between them.
        controls = points[1:-1]
        ends = np.append((controls[:-1] + controls[1:]) / 2, points[-1])
        knots = np.append(points[0], np.column_stack([controls, ends]))
        codes = [Path.MOVETO] + [Path.CURVE3] * (len(knots) - 1)
        arrow = FancyArrowPatch(
            path=Path(np.column_stack([knots.real, knots.imag]), codes),
            arrowstyle="-|>",
            mutation_scale=4 + 60 * self.radius,
            linewidth=(0.3 + 2.2 * probability) * (0.4 + 6 * self.radius),
            color=colour,
            zorder=1 if colour == FAINT else 2,
        )
        self.ax.add_patch(arrow)

    def _number(self, at: complex, probability: float, colour: str) -> None:
        if self.numbered:
            self.written.append(at)
            text = f"{probability:.2g}"
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
            near_one = text == "1" and probability < 1 - 1e-15
            text = style.literal("≈1") if near_one else text
            self._text(at, text, color=colour, size=7, bbox=box)

    def _text(self, at: complex, text: str, **options: Any) -> None:
        options.setdefault("ha", "center")
        self.ax.text(at.real, at.imag, text, va="center", zorder=4, **options)
