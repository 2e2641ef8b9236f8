"""The learner: a policy's hooks, as parts. It hears of walks only through the flat lists."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Ints, Words, i64, u64, zeros
from fastwalk.engine import selection, trees
from fastwalk.engine.lists import FirstVisits, Steps
from fastwalk.engine.selection import BAD_RECOMMENDATION, Learning, Select, Selection, Verdict
from fastwalk.jit import is_across_lanes
from fastwalk.jit.parts import Code
from fastwalk.policies.base import Policy
from fastwalk.strategies.compiling import Hooks


class LearnerCode(NamedTuple):
    """In the order in which an epoch runs them. None is a part that this policy doesn't need."""

    prepare: Code | None
    select: Code
    note_draw: Code | None  # writes `draw`, for a queue to keep until the walk is shown
    recall_draw: Code | None
    see_steps: Code | None
    learn: Code
    judge: Code | None


def reads_visits(policy: Policy[Any], tree: bool) -> bool:
    """Whether the learner needs first visits. A tree must hear of every node that has changed."""
    return policy.defines("observe") or (tree and policy.defines("transition"))


def draw_rows(policy: Policy[Any], nodes: int) -> int:
    """The numbers to keep of a draw. A policy that sees only rewards needs only one weight."""
    if not policy.defines("recall_draw"):
        return 0
    return 1 + (1 if policy.reads() == ["reward"] else nodes)


def start_selection(streams: Words, nodes: int) -> Selection:
    lanes = streams.shape[1]
    best, total, point, passed = (zeros(lanes) for _ in range(4))
    play, fault = zeros(lanes, np.uint32), zeros(lanes, np.uint8)
    return Selection(streams, play, best, total, point, passed, fault, nodes)


def start_learning(
    policy: Policy[Any],
    state: Any,
    choosing: Selection,
    drawn: Ints,
    visits: FirstVisits,
    steps: Steps,
    *,
    tree: bool,
    recalling: bool,
    judged: tuple[int, int] = (1, 0),
) -> Learning:
    """The learner's state around a policy's own.

    `judged` is the first and the last epoch after which a rule that stops is asked.
    """
    lanes, nodes = len(choosing.play), choosing.nodes
    return Learning(
        policy=state,
        selection=choosing,
        tree=trees.start_tree(policy, nodes, lanes, tree),
        draw=zeros((draw_rows(policy, nodes) * recalling, lanes)),
        drawn=drawn,
        visits=visits,
        steps=steps,
        estimates=zeros(len(visits.node) * policy.defines("estimate")),
        verdict=Verdict(np.full(lanes, -1, np.int64), zeros(lanes, np.int64), *judged),
    )


@functools.lru_cache(maxsize=256)
def learner_code(hooks: Hooks, tree: bool, interleaved: bool = False) -> LearnerCode:
    """A policy's hooks, as parts.

    If `interleaved`, a lane's first visits lie a row of lanes apart, as they do on a GPU.
    """
    select, fetch, refresh = _selector(hooks, tree)

    def code(function: Any, needs: str = "") -> Any:
        return hooks.code(function, f"tree={tree}") if not needs or needs in hooks else None

    note_draw, recall_draw = _draw_keepers(hooks)
    return LearnerCode(
        prepare=code(_preparer(hooks), "prepare"),
        select=code(select),
        note_draw=code(note_draw, "recall_draw"),
        recall_draw=code(recall_draw, "recall_draw"),
        see_steps=code(_step_reader(hooks), "transition"),
        learn=code(_visit_reader(hooks, fetch, refresh, interleaved)),
        judge=code(_judge(hooks), "stop") if "stop" in hooks else None,
    )


def _selector(hooks: Hooks, tree: bool) -> tuple[Select, Any, Any]:
    """The part that selects, and for a tree the functions that update it."""
    way = hooks.owner.selection()
    if tree:
        return trees.sum_tree(hooks) if way == "weight" else trees.tournament(hooks)
    scans = {"weight": selection.weighted_draw, "choose": selection.own_choice}
    return scans.get(way, selection.highest_score)(hooks), None, None


def _preparer(hooks: Hooks) -> Select:
    """The part that calls `prepare`."""
    own, at_once = hooks["prepare"], is_across_lanes(hooks.owner.prepare)

    def prepare(state: Learning, lo: int, hi: int, t: int) -> int:
        if at_once:
            own(state.policy, range(u64(lo), u64(hi)), t, state.selection.rng)
        else:
            for lane in range(i64(lo), i64(hi)):
                own(state.policy, lane, t, state.selection.rng)
        return 0

    return prepare


def _draw_keepers(hooks: Hooks) -> tuple[Select, Select]:
    """The parts that note a draw's weights, and that recall them when its walk arrives."""
    weight, recall = hooks["weight"], hooks["recall_draw"]

    def note_draw(state: Learning, lo: int, hi: int, t: int) -> int:
        c, draw, rows = state.selection, state.draw, len(state.draw) - 1
        for row in range(rows):
            for lane in range(i64(lo), i64(hi)):
                v = row if rows > 1 else i64(c.play[lane])
                # The warm-up's plays count as draws that were certain.
                certain = 1.0 if v == c.play[lane] else 0.0
                draw[row, lane] = weight(state.policy, v, lane) if c.total[lane] else certain
        for lane in range(i64(lo), i64(hi)):
            draw[rows, lane] = c.total[lane] if c.total[lane] else 1.0
        return 0

    def recall_draw(state: Learning, lo: int, hi: int, t: int) -> int:
        draw, rows = state.draw, len(state.draw) - 1
        for lane in range(i64(lo), i64(hi)):
            drawn, total = i64(state.drawn[lane]), draw[rows, lane]
            for v in range(rows if rows > 1 else 0):
                if v != drawn:
                    recall(state.policy, v, lane, draw[v, lane], total)
            recall(state.policy, drawn, lane, draw[drawn if rows > 1 else 0, lane], total)
        return 0

    return note_draw, recall_draw


def _step_reader(hooks: Hooks) -> Select:
    """The part that calls `transition` for each step in the list."""
    transition = hooks["transition"]

    def see_steps(state: Learning, lo: int, hi: int, t: int) -> int:
        steps = state.steps
        for place in range(u64(lo), steps.end[lo]):
            stretch = steps.stretches[place]
            source, lane, end, extra = i64(stretch.source), stretch.lane, stretch.end, stretch.extra
            for i in range(stretch.first, end):
                target, length = i64(steps.pool[i].target), steps.pool[i].length
                length += extra if i + 1 == end else 0.0
                transition(state.policy, source, target, i64(lane), length)
                source = target
        return 0

    return see_steps


def _visit_reader(hooks: Hooks, fetch: Any, refresh: Any, interleaved: bool) -> Select:
    """The part that shows the policy its reward and first visits, and brings a tree up to date."""
    names = "reward", "estimate", "observe", "finish"
    reward, estimate, observe, finish = (hooks[name] for name in names)
    rewarding, estimating, observing, finishing = (name in hooks for name in names)
    refreshing, at_once = refresh is not None, is_across_lanes(hooks.owner.finish)

    def learn(state: Learning, lo: int, hi: int, t: int) -> int:
        s, w, estimates = state.policy, state.visits, state.estimates
        lanes = range(i64(lo), i64(hi))
        # The starts of the walks have loops of their own, in which no lane has to be looked up.
        stride = u64(len(w.length)) if interleaved else u64(1)
        after_starts = range(u64(lo) + u64(len(w.length)), w.end[lo], stride)
        if refreshing:
            for i in range(u64(lo), w.end[lo], stride):
                fetch(state.tree, i64(w.node[i]), i64(w.lane[i]))
        if rewarding:
            for lane in lanes:
                reward(s, i64(w.node[lane]), lane, w.length[lane])
        if estimating:
            for lane in lanes:
                estimates[lane] = estimate(s, i64(w.node[lane]), lane, w.length[lane])
            for i in after_starts:
                lane = i64(w.lane[i])
                estimates[i] = estimate(s, i64(w.node[i]), lane, w.length[lane] - w.before[i])
        if observing:
            for lane in lanes:
                sample = estimates[lane] if estimating else w.length[lane]
                observe(s, i64(w.node[lane]), lane, sample, True)
            for i in after_starts:
                lane = i64(w.lane[i])
                sample = estimates[i] if estimating else w.length[lane] - w.before[i]
                observe(s, i64(w.node[i]), lane, sample, False)
        if at_once:
            finish(s, range(u64(lo), u64(hi)), t)
        elif finishing:
            for lane in lanes:
                finish(s, lane, t)
        if refreshing:
            for i in range(u64(lo), w.end[lo] if state.tree.built[lo] else u64(lo), stride):
                refresh(s, state.tree, state.selection.fault, i64(w.node[i]), i64(w.lane[i]))
        return 0

    return learn


def _judge(hooks: Hooks) -> Select:
    """The part that asks a rule whether it stops, and which node it then recommends."""
    stop, recommend = hooks["stop"], hooks["recommend"]

    def judge(state: Learning, lo: int, hi: int, t: int) -> int:
        verdict, c = state.verdict, state.selection
        for lane in range(i64(lo), i64(hi)):
            if verdict.node[lane] >= 0:
                continue
            if t >= verdict.first and stop(state.policy, lane, t):
                verdict.epoch[lane] = t
            elif t != verdict.last:
                continue
            v = recommend(state.policy, lane)
            if selection.is_node(v, c.nodes):
                verdict.node[lane] = v
            else:
                c.fault[lane] = BAD_RECOMMENDATION
        return 0

    return judge
