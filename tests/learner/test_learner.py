"""A Learner is the engine's policy, on walks that come from outside."""

import collections
import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError, Learner
from fastwalk.policies import POLICIES
from tests.engine.support import irregular, logged

LIVE = [name for name, policy in POLICIES.items() if "M" not in policy.knows]
PAGES = ["home", "news", "shop"]
TOLD = {"epochs": 1_000, "rho": 0.7, "remaining": 9}

Shares = collections.namedtuple("Shares", "share")


def state(learner):
    header, arrays = learner._snapshot()
    del header["lineage"]
    return json.dumps(header), {name: array.tobytes() for name, array in arrays.items()}


def follow(learner, traced, path, delay=0, batch=1):
    """Feed it a trace's walks as the engine did, through a file every 50 epochs."""
    waiting = collections.deque()
    for row in traced.itertuples():
        play = learner.select()
        assert (play.epoch, play.node) == (row.epoch, row.node)
        if traced.probabilities is not None:
            chance = traced.probabilities.loc[row.epoch, row.node]
            assert play.probability == pytest.approx(chance, rel=1e-11)  # Sums differ in order.
        waiting.append((json.loads(json.dumps(play)), row))
        if row.epoch % 50 == 0:
            learner.save(path)
            learner = Learner.load(path)
        while waiting and waiting[0][1].epoch <= (row.epoch - delay) // batch * batch:
            play, old = waiting.popleft()
            learner.observe(old.walk, old.lengths, play)
    return learner


@pytest.mark.parametrize("late", [{}, {"delay": 5, "batch": 3}], ids=["at once", "late"])
@pytest.mark.parametrize("policy", LIVE)
def test_it_makes_a_traces_choices(policy, late, tmp_path):
    graph, nodes = irregular(6, 1, longest=3), ["n0", "n2", "n3", "n4"]
    same = {"epochs": 300, "seed": 5, "index": 3}
    traced = fastwalk.trace(graph, policy, playable=nodes, **same, **late)
    told = {"longest": graph.length.max(), "rho": graph.max_row_sum, "others": ["n1", "n5"]}
    follow(Learner(policy, nodes, **same, **told), traced, tmp_path / "state", **late)


@pytest.mark.parametrize("policy", ["ucb1", "exp3"])
def test_it_does_so_where_a_tree_selects(policy, tmp_path):
    graph = fastwalk.Graph.from_edges(
        range(1_100), [1_100] * 1_100, [1] * 1_100, np.linspace(0, 1, 1_100), labels=range(1_100)
    )
    traced = fastwalk.trace(graph, policy, epochs=1_400)
    follow(Learner(policy, graph.labels, epochs=1_400, rho=0.5), traced, tmp_path / "state")


@pytest.mark.parametrize("policy", LIVE)
def test_feedback_may_come_out_of_order_or_never(policy):
    """Visits from `news` are the longest. A third never come back, and some stray."""
    learner, random, waiting = Learner(policy, PAGES, **TOLD), np.random.default_rng(0), []
    played = []
    for _ in range(3_000):
        waiting.append(play := learner.select())
        played.append(play.node)
        if len(waiting) > 20:
            play = waiting.pop(random.integers(20))
            strays = [
                f"page {i}" for i in random.integers(10**6, size=1 + 5 * (play.node == "news"))
            ]
            if random.random() > 1 / 3:
                learner.observe([play.node, *strays], play=play)
    assert 1_900 < learner.walks < 2_100 and learner.epoch == 3_000
    if policy not in ("uniform", "detect-commit"):
        assert played[-1_000:].count("news") > 600


def test_unknown_pages_count_as_part_of_the_step_before():
    strayed, folded = (Learner("model-ucb", PAGES, longest=4) for _ in range(2))
    strayed.observe(["home", "x", "y", "news", "home", "z"], [1, 0.5, 2, 1, 1, 3])
    folded.observe(["home", "news", "home"], [3.5, 1, 4])
    assert state(strayed) == state(folded)


def test_a_very_long_walk():
    learner, traced = Learner("model-ucb", PAGES), Learner("greedy", PAGES)
    walk = [learner.select().node, *PAGES * 1_000]
    learner.observe(walk)
    traced.observe(["shop", *PAGES * 1_000])
    assert learner._lane.state.leaves.sum() == 3_001
    assert traced._lane.state.mean[:, 0].tolist() == [3_000, 2_999, 3_001]


def test_the_warm_up_waits_for_a_walk_from_each_node():
    learner = Learner("greedy", PAGES)
    learner.observe(["home", "shop", "news"])
    learner.observe(["news"])
    assert {learner.select().node for _ in range(3)} == set(PAGES)
    assert "awaiting a first walk from 1" in repr(learner)
    assert repr(fastwalk.Learner("uniform", ["a"])) == "<Learner of uniform: 0 walks, 1 node>"
    learner.observe(["shop"])
    assert {learner.select().node for _ in range(3)} == {"home"}


@pytest.mark.parametrize(
    ("policy", "chance"), [("ucb1", 1), ("uniform", 1 / 3), ("thompson", None), ("ada-ix", 1 / 3)]
)
def test_a_plays_probability(policy, chance):
    learner = Learner(policy, PAGES)
    for _ in range(3 * POLICIES[policy].warms_up):
        learner.observe([learner.select().node])
    assert learner.select().probability == pytest.approx(chance)


@pytest.mark.parametrize("policy", ["ucb", "ada-ix"])
def test_a_bad_walk_changes_nothing(policy):
    learner = Learner(policy, PAGES, others=["help"], **TOLD)
    spent, play = learner.select(), learner.select()
    learner.observe([spent.node], play=spent)
    here, there = play.node, next(page for page in PAGES if page != play.node)
    cases = [
        ([], {}, "is empty"),
        (here, {}, "list of labels"),
        (None, {}, "list of labels"),
        ([here, None], {}, "isn't text"),
        ([here, ["news"]], {}, "isn't text"),
        (["nowhere"], {}, "starts at 'nowhere'"),
        (["help"], {}, "starts at 'help'"),
        ([there], {"play": play}, "the play was of"),
        ([spent.node], {"play": spent}, "already been observed"),
        ([here], {"lengths": [1, 1]}, "needs 1 lengths"),
        ([here], {"lengths": 1}, "list of numbers"),
        *(([here] * 2, {"lengths": [1, x]}, "from 0 to 1") for x in (-1, 2, np.nan, "1", 10**400)),
        *(([here], {"play": bad}, "isn't one") for bad in (here, 3, play._replace(epoch=3))),
        ([here], {"play": play._replace(draw=(np.nan,) * 4)}, "isn't one"),
        ([here], {"play": play._replace(draw=(0.0,) * 4)}, "isn't one"),
        *[([there], {}, "Give observe the `play`")] * (policy == "ada-ix"),
    ]
    before = state(learner)
    for walk, options, cause in cases:
        with pytest.raises(FastwalkError, match=cause):
            learner.observe(walk, **options)
        assert state(learner) == before
    learner.observe([here], play=play)
    assert learner.walks == 2


@pytest.mark.parametrize(
    ("policy", "nodes", "options", "cause"),
    [
        ("exp-weights", PAGES, TOLD, "transition matrix"),
        ("ucb", PAGES, {}, "rho="),
        ("exp3", PAGES, {"rho": 0.5}, "epochs="),
        ("ucb", PAGES, {"rho": 1}, "between 0 and 1"),
        ("ucb1", PAGES, {"longest": np.inf}, "longest must be a finite number"),
        ("ucb1", PAGES, {"longest": 0}, "above 0"),
        ("ucb1", [], {}, "is empty"),
        ("ucb1", "home", {}, "list of labels"),
        ("ucb1", PAGES, {"others": ["home"]}, "2 nodes have the label"),
        ("model-ucb", range(5_000), {}, "handles up to"),
    ],
)
def test_refusals(policy, nodes, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        Learner(policy, nodes, **options)


def test_threads_lose_nothing(tmp_path):
    learner = Learner("ucb1", PAGES)

    def visit(i):
        play = learner.select()
        learner.observe([play.node] * (1 + PAGES.index(play.node)), play=play)
        if i % 500 == 0:
            learner.save(tmp_path / "state")
            loaded = Learner.load(tmp_path / "state")
            assert loaded._lane.state.means.count.sum() == loaded.walks
        return play

    with ThreadPoolExecutor(8) as pool:
        plays = list(pool.map(visit, range(4_000)))
    assert sorted(play.epoch for play in plays) == list(range(1, 4_001))
    means, counts = learner._lane.state.means, collections.Counter(play.node for play in plays)
    assert means.count[:, 0].tolist() == [counts[page] for page in PAGES]
    assert means.mean[:, 0].tolist() == [1, 2, 3]


def test_a_warm_start_learns_each_visit_as_often_as_it_occurred():
    visits, learner = logged(), Learner("ucb1", list("dab"), longest=5)
    assert learner.warm_start(visits) == visits.entries[[3, 0, 1]].sum() == learner.epoch
    means = learner._lane.state.means
    assert means.count[:, 0].tolist() == visits.entries[[3, 0, 1]].tolist()
    assert means.mean[:, 0] * 5 == pytest.approx(visits.entry_means[[3, 0, 1]])


@pytest.mark.parametrize("policy", sorted(set(LIVE) - {"uniform", "detect-commit"}))
def test_a_warm_start_isnt_misled_by_what_the_log_played_most(policy, tmp_path):
    log = tmp_path / "paths.csv"
    log.write_text("path,count\nhome,900\nnews > a > b > c > d,60\nshop > a,300\na > news,7\n")
    learner = Learner(policy, PAGES, **TOLD)
    assert learner.warm_start(log, count="count") == 1_260
    assert [learner.select().node for _ in range(100)].count("news") > 60


def test_a_bad_log_changes_nothing():
    for nodes, cause in (["b"], "longest=5"), (["e", "z"], "no visit in log began"):
        learner = Learner("ucb1", nodes)
        with pytest.raises(FastwalkError, match=cause):
            learner.warm_start(logged())
        assert state(learner) == state(Learner("ucb1", nodes))


def test_a_copy_goes_its_own_way():
    learner = Learner("ada-ix", PAGES)
    learner.observe([learner.select().node, "shop"])
    copy = pickle.loads(pickle.dumps(learner))
    assert [copy.select() for _ in range(9)] == [learner.select() for _ in range(9)]


@dataclasses.dataclass(frozen=True)
class Forgetful(fastwalk.Policy):
    """It draws by weight, and can't recall a draw. A long walk spoils its weights."""

    warms_up = False

    def start(self, problem, lanes):
        return Shares(np.arange(1.0, 4)[:, None] * np.ones(lanes))

    @staticmethod
    def weight(s, v, lane):
        return s.share[v, lane]

    @staticmethod
    def reward(s, v, lane, length):
        s.share[v if length < 5 else 9, lane] *= 1 if length < 3 else -1


def test_a_plug_ins_limits_and_mistakes_are_named():
    learner = Learner(Forgetful, PAGES)
    early, late = learner.select(), learner.select()
    assert late.probability == (1 + PAGES.index(late.node)) / 6
    with pytest.raises(FastwalkError, match="recall_draw"):
        learner.observe([early.node], play=early)
    with pytest.raises(FastwalkError, match="recall_draw"):
        learner.warm_start(logged())
    with pytest.raises(FastwalkError, match="Forgetful failed: IndexError"):
        learner.observe([late.node] * 5)
    learner.observe([learner.select().node] * 3)
    with pytest.raises(FastwalkError, match="weights that are negative"):
        learner.select()
