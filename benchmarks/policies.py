"""What an epoch costs with each policy, each adversary, and a plug-in."""

from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import epoch_cost
from benchmarks.pages import CHECKOUT
from fastwalk.adversaries import ADVERSARIES
from fastwalk.policies import POLICIES

PLUG_IN = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
SETTINGS = {
    "ring, 256 seeds": ("ring", 20_000, 256),
    "ring, one seed": ("ring", 1_000_000, 1),
    "random (30 nodes), 256 seeds": ("random", 20_000, 256),
}


def measure() -> Report:
    def costs(policy: str) -> dict[str, float]:
        return {name: epoch_cost(graph, policy, *size) for name, (graph, *size) in SETTINGS.items()}

    rows = {name: costs(name) for name in POLICIES} | {"the tutorial's plug-in": costs(PLUG_IN)}
    opposed = {
        name: {"greedy on ring": epoch_cost("ring", "greedy", 20_000, 256, adversary=name)}
        for name in ("none", *ADVERSARIES)
        if name != "schedule"  # which costs as many channels as its table has columns
    }
    # With this scale, ucb explores about as much as the plug-in, and so walks as far.
    ours, theirs = (epoch_cost("ring", p, 100_000, 256) for p in ("ucb:scale=0.04", PLUG_IN))
    return [
        Grid("Policy: ns an epoch", rows),
        Grid("Adversary: ns an epoch", opposed),
        Figure("Cost of the tutorial's plug-in, against ucb's", theirs / ours, "×"),
    ]
