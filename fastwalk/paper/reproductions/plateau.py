"""What Theorems 1 and 2 share: a regret that levels off, at a height that depends on centrality."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from fastwalk.paper.bounds.overlays import Overlay
from fastwalk.paper.estimates import late_exponent, mean, spell
from fastwalk.paper.verdicts import Finding, decide
from fastwalk.results import Outcome, Results

# Regret that grew as ln T would have an exponent of 1/ln T, over 0.06 at any horizon run here.
FLAT = 0.02

RHO = 0.85  # above the row sums of all the graphs below, so that UCB's width is the same on each


def graphs(centralities: Iterable[float]) -> list[str]:
    return [f"tunable:nodes=4,gap=2,centrality={alpha}" for alpha in centralities]


def inverse_centralities(results: Results) -> list[float]:
    return [1 / float(outcome.parameters["graph.centrality"]) for outcome in results]


def is_flat(outcome: Outcome) -> bool:
    return late_exponent(outcome).high <= FLAT


def constant_regret(claim: str, says: str, outcome: Outcome, bound: float) -> Finding:
    regret = mean(outcome.final())
    return Finding(
        claim,
        says,
        measured=f"On the ring, regret is {regret} at T = {spell(outcome.epochs)}, and its "
        f"exponent from T/3 on is {late_exponent(outcome)}. The proof's bound is {spell(bound)}, "
        f"or {spell(bound / regret.value, 2)} times as much.",
        rule=f"Consistent if regret is under the bound with an exponent under {FLAT}, and "
        "contradicted if it is over the bound. Growth alone decides nothing: it may yet stop.",
        verdict=decide(holds=is_flat(outcome) and regret.high <= bound, fails=regret.low > bound),
    )


def draw_ring(ax: Axes, ring: Results, overlay: Overlay | None = None) -> None:
    ring.plot(ax=ax, band="interval", log="xy", overlay=overlay)
    ax.set_title(f"ring: exponent {late_exponent(ring[0])} from T/3 on")
