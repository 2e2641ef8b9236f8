"""Standard errors of a page's length: as the chain predicts it, and as its entries show it.

The chain's comes from the delta method. Page i has n_i views, and each has a surprise
l_ij + μ_j − μ_i. An error in page i's mean surprise reaches μ_v times the expected visits N_vi, so

    var μ_v = Σ_i N_vi² s_i,    s_i = (σ² + the sum of page i's squared surprises) / n_i².

σ² stands for one more view, as far off as a whole visit is long. Without it, a page seen once
would have no surprise and so no error.
"""

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.logs.flows import Flows, ratio, sum_by
from fastwalk.logs.visits import Visits

Z = 1.959964  # for 95% intervals
_PROBES = 64  # past the dense limit; they give a standard error to within about 10%


def predicted_se(flows: Flows) -> Floats:
    graph, pages = flows.graph, len(flows.labels)
    value = np.append(analysis.values(graph), 0)
    surprise = flows.length + value[flows.target] - value[flows.source]
    squares = sum_by(flows.source, flows.count * (surprise**2 + flows.variance), pages)
    typical = np.average(value[:-1], weights=flows.views)
    spread = np.sqrt(typical**2 + squares) / flows.views
    if pages <= analysis.DENSE_LIMIT:
        visits = analysis.expected_visits(graph)
        return np.asarray(np.sqrt(np.einsum("vi,vi,i->v", visits, visits, spread**2)))
    # With random signs on the pages' errors, a solution's mean square is the same sum.
    rng, variance = np.random.default_rng(0), np.zeros(pages)
    for _ in range(_PROBES):
        variance += analysis.solve(graph, spread * rng.choice([-1, 1], pages)) ** 2
    return np.sqrt(variance / _PROBES)


def squared_errors(visits: Visits, means: Floats) -> Floats:
    """Each visit's squared distance from its entry page's mean.

    A path that converted 1 time in 40 is held as 40 visits that each earn p = 1/40. The real ones
    earned 0 or 1, which adds p(1 − p).
    """
    total = visits.total
    within = total * (1 - total) if visits._averaged and total.max() <= 1 else 0
    return np.asarray((total - np.nan_to_num(means)[visits.entry]) ** 2 + within)


def squares_by_entry(visits: Visits, weight: Floats, means: Floats) -> Floats:
    """For each page, the sum of its entries' squared distances from their mean.

    A few equal visits don't show that all are equal, so the sum is never less than what one visit
    would add if it were as far off as a visit is long.
    """
    squares = sum_by(visits.entry, weight * squared_errors(visits, means), len(means))
    earning = weight @ (visits.total > 0)
    usual = weight @ visits.total / earning if earning else 1
    return np.asarray(np.maximum(squares, np.fmax(means, usual) ** 2))


def observed_se(visits: Visits) -> Floats:
    """NaN where a page has fewer than two entries."""
    squares = squares_by_entry(visits, visits.weight, visits.entry_means)
    return np.sqrt(ratio(squares, visits.entries * (visits.entries - 1) * (visits.entries >= 2)))
