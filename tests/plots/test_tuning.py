"""The picture of `tune` rings the right candidates."""

import pytest

from fastwalk.plots.tuning import Candidate, draw


@pytest.mark.parametrize("values", [[4.0, 0.25, 1.0], ["c", "a", "b"]])
def test_the_choice_and_its_ties_are_ringed(values):
    means = {(values[0], 1): 9, (values[1], 1): 5, (values[2], 1): 3, (values[2], 2): 2}
    candidates = [
        Candidate({"scale": scale, "k": k}, mean, mean - 1, mean + 2, mean == 2, mean <= 3)
        for (scale, k), mean in means.items()
    ]
    ax = draw(candidates, "final regret", "ucb on ring")
    first, second, chosen, tied = ax.lines
    assert (first.get_label(), second.get_label(), ax.get_xlabel()) == ("k=1", "k=2", "scale")
    assert chosen.get_label() == f"chosen: scale={'b' if 'b' in values else 1}, k=2"
    assert chosen.get_xydata().tolist() == second.get_xydata().tolist()
    assert tied.get_xydata().tolist() == [p for p in first.get_xydata().tolist() if p[1] == 3]
