"""The verdict on the candidates, against simulations whose truth is known."""

import json

import numpy as np
import pytest
from scipy import stats

from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.logs import comparison
from fastwalk.logs.comparison import Comparison
from fastwalk.logs.ranking import rank
from fastwalk.logs.visits import Visits
from fastwalk.runner.sweeps import sweep
from tests.logs.support import SHOP, fastwalk

WEEK = 7 * 86_400
LAWS = {
    "geometric": lambda rng, mean, size: rng.geometric(1 / mean, size),
    "log-normal": lambda rng, mean, size: mean * rng.lognormal(-1.125, 1.5, size),
    "infinite variance": lambda rng, mean, size: mean * 0.8 * rng.pareto(1.8, size),
    "conversions": lambda rng, mean, size: rng.random(size) < mean / 100,
}


def visits_of(*groups, began=None):
    """Pages A, B and so on, whose visits earn these amounts."""
    page = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    start, ones = np.arange(len(page) + 1), np.ones(len(page))
    labels, length = "ABCDE"[: len(groups)], np.concatenate(groups)
    return Visits(labels, start, page, length, ones, _began=began)


def compare(*groups):
    return Comparison(visits_of(*groups), np.arange(len(groups)))


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(comparison, "_DRAWS", 25)


def test_a_lift_of_a_twentieth_is_found_as_a_t_test_finds_it(few_draws):
    rng = np.random.default_rng(0)
    logs = [[rng.geometric(1 / mean, 6000) for mean in (4, 4.2)] for _ in range(200)]
    called = np.array([(found := compare(*log)).decisive and found.best == 1 for log in logs])
    welch = [stats.ttest_ind(*log, equal_var=False).pvalue < 0.05 for log in logs]
    assert called.mean() >= 0.8
    assert (called == welch).mean() >= 0.98
    ranking = rank(visits_of(*logs[called.argmax()]))
    assert (ranking.best, ranking.decisive, ranking.cautions) == ("B", True, [])
    assert ranking.verdict[0].startswith("Choose 'B'") and "is decisive" in ranking.verdict[1]


@pytest.mark.parametrize("law", LAWS)
def test_among_equal_pages_few_leads_are_decisive_or_sure(law, few_draws):
    rng = np.random.default_rng(1)
    found = [
        compare(*(LAWS[law](rng, 4, size) for size in (40, 40, 200, 1000, 1000)))
        for _ in range(150)
    ]
    assert np.mean([each.decisive for each in found]) <= 0.05
    assert np.mean([each.chance.max() > 0.95 for each in found]) <= 0.05


@pytest.mark.parametrize("law", LAWS)
def test_the_chance_of_being_best_is_calibrated(law, few_draws):
    rng, chances, wins, errors = np.random.default_rng(2), [], [], []
    for _ in range(400):
        means = 4 * rng.lognormal(0, rng.choice([0.05, 0.1, 0.2]), 5)
        found = compare(*(LAWS[law](rng, mean, rng.choice([50, 300, 1500])) for mean in means))
        chances.extend(found.chance)
        wins.extend(means == means.max())
        truth = means / (100 if law == "conversions" else 1)
        errors.append([(each - truth)[each.argmax()] for each in (found.shrunk, found.mean)])
    chances, wins = np.array(chances), np.array(wins)
    band = np.digitize(chances, [0.05, 0.2, 0.4, 0.7])
    for within in (band == each for each in range(5)):
        noise = np.sqrt((chances * (1 - chances))[within].sum()) / within.sum()
        assert wins[within].mean() == pytest.approx(chances[within].mean(), abs=0.03 + 2 * noise)
    shrunk, raw = np.mean(errors, axis=0)
    assert abs(shrunk) < raw / 2  # the winner's curse


def test_a_lead_that_rests_on_one_visit_gets_a_caution():
    rng = np.random.default_rng(3)
    lucky = np.append(rng.geometric(1 / 3, 49), 900)
    ranking = rank(visits_of(lucky, rng.geometric(1 / 4, 5000), rng.geometric(1 / 3, 5000)))
    [caution] = ranking.cautions
    assert "'A'" in caution and "one visit of 900 views" in caution
    assert f"{lucky[:-1].mean():.2f}" in caution and not ranking.decisive


def test_a_decisive_verdict_says_what_would_overturn_it():
    ranking = rank(visits_of([2] * 100, [1] * 100, [1] * 200))
    assert ranking.decisive and "one visit of 103 views from 'B'" in ranking.overturn
    assert ranking.overturn in ranking.verdict[1]
    for length, ahead in (102, False), (103, True):
        means = visits_of([2] * 100, [1] * 100 + [length]).entry_means
        assert (means[1] > means[0]) == ahead
    assert not rank(visits_of([2] * 100, [1] * 100 + [103])).decisive
    # With 60 more conversions B has 106 in 1,060, which is level with A.
    sales = rank(visits_of([1] * 100 + [0] * 900, [1] * 46 + [0] * 954))
    assert "or by 61 like the log's longest, of 1." in sales.overturn
    assert rank(visits_of([1, 3] * 50, [3, 1] * 50)).overturn is None


def test_a_rows_total_is_no_surer_than_the_visits_that_it_sums(write):
    def ranked(rows):
        return rank(write(f"path,count,sales\n{rows}"), value="sales", layout="paths")

    assert not ranked("a,40,1\nb,40,0\n").decisive
    summed = ranked("a,1000,100\nb,1000,50\n")
    apart = ranked("a,100,100\na,900,0\nb,50,50\nb,950,0\n")
    for column in "observed_low", "observed_high":
        assert list(summed.pages[column]) == pytest.approx(list(apart.pages[column]))
    assert summed.decisive and not summed.cautions
    assert "shared evenly" in ranked("a,40,900\nb,40,0\n").cautions[-1]


def weeks(rng, a, b):
    lengths = [rng.geometric(1 / np.repeat(means, 500)) for means in (a, b)]
    return visits_of(*lengths, began=np.tile(np.linspace(0, 4 * WEEK, 2000), 2))


def test_a_lead_that_has_gone_is_called_stale():
    rng = np.random.default_rng(4)
    fallen = weeks(rng, [6, 6, 6, 2], [4] * 4)
    ranking = rank(fallen)
    assert ranking.best == "A" and "stale" in ranking.cautions[0]
    assert "stale" in ranking.verdict[2]
    assert "stale" in rank(weeks(rng, [5] * 4, [3, 3, 3, 6])).cautions[0]
    assert rank(fallen, half_life="2d").best == "B"


@pytest.mark.parametrize("rival", [4, 4.8, 5])
def test_a_steady_lead_is_seldom_called_stale(rival, few_draws):
    rng = np.random.default_rng(5)
    logs = [weeks(rng, [5] * 4, [rival] * 4) for _ in range(100)]
    compared = [Comparison(log, np.arange(2)) for log in logs]
    assert sum(bool(each.cautions(each.best)) for each in compared) <= 4


def test_a_visit_one_half_life_old_counts_as_half():
    visits = visits_of([1] * 40 + [4] * 40, began=np.repeat([0.0, WEEK], 40))
    row = rank(visits, half_life="7d").pages.iloc[0]
    assert (row["observed"], row["predicted"], row["entries"]) == (3, pytest.approx(3), 80)
    for log, life, cause in (visits_of([1] * 40), "7d", "--time"), (visits, 7, "with its unit"):
        with pytest.raises(FastwalkError, match=cause):
            rank(log, half_life=life)


def test_a_short_half_life_says_why_intervals_are_wide():
    ranking = rank(SHOP, gap="30m", half_life="1h")
    assert "--half-life, the entries of 6 candidates count as fewer than 30" in ranking.cautions[-1]
    assert ranking.pages["observed_high"].isna().all()  # each counts as under two visits
    assert "--half-life," not in " ".join(rank(SHOP, gap="30m", half_life="7d").verdict)


def test_the_order_and_the_columns_follow_the_verdict():
    ranking = rank(SHOP, gap="30m", playable=["/sale", "/tents", "/boots"])
    pages = ranking.pages
    assert list(pages["page"][:3]) == [ranking.best, "/boots", "/sale"]
    assert list(pages.columns[-4:]) == ["views", "entries", "shrunk", "chance_best"]
    assert pages["chance_best"].sum() == pytest.approx(1) and pages["shrunk"].count() == 3
    assert ranking.average == pytest.approx(6259 / 1954)
    ax = ranking.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["/tents", "/boots", "/sale"]
    assert [bar.get_width() for bar in ax.patches] == list(pages["shrunk"][:3])
    assert "/tents" in ax.get_title("left")
    assert any(list(line.get_xdata()) == [ranking.average] * 2 for line in ax.lines)


def test_with_no_candidate_there_is_no_choice(write):
    for log in (
        "a > b\nb\n",
        "other-empty\tA\texternal\t99\nA\tB\tlink\t50\n",
        "a > b\nb > a\n" * 40,
    ):
        found = json.loads(fastwalk("rank", write(log), "--format", "json").stdout)
        assert (found["best"], found["decisive"], found["cautions"]) == (None, False, [])
    with pytest.raises(FastwalkError, match="no visit began at '/cart'"):
        rank(SHOP, gap="30m", playable="/cart")


def test_a_ranking_can_be_replayed_against_todays_mix(write):
    log = write("=a > c > c\n" * 30 + "b\n" * 90)
    top = write(fastwalk("rank", log, "--top", 10, "--format", "csv").stdout, "top.csv")
    result = fastwalk("replay", log, "--playable-file", top, "-p", "greedy", "-T", 100, "-n", 2)
    assert "left out 1 page" in result.stderr and "in doubt" not in result.stderr
    assert "today's mix of entries to these pages has a regret of 150.00." in result.stdout
    with pytest.warns(FastwalkWarning, match="left out 1 page"):
        assert rank(log, playable_file=top).best == "=a"


def test_a_replay_warns_when_its_best_page_is_in_doubt(write):
    log = write("a\n" * 30 + "a > " * 200 + "a\n" + "b > b\n" * 90)
    words = "-p", "greedy", "-T", 10, "-n", 2, "-q", "--format", "json"
    result = fastwalk("replay", log, "--max-length", 201, *words)
    assert "'a', is in doubt" in result.stderr and "one visit of 201 views" in result.stderr
    assert len(json.loads(result.stdout)) == 1
    kept = {"path": str(log), "max_length": 201}
    grid = {"logs": kept, "policies": ["greedy", "ucb"], "epochs": 10, "seeds": 2}
    with pytest.warns(FastwalkWarning) as caught:
        sweep(grid, progress=False)
    assert sum("'a', is in doubt" in str(each.message) for each in caught) == 1
