"""One epoch on a range of lanes, put together from a policy's and an adversary's hooks.

The CPU driver runs it on all the lanes of a block, and the CUDA driver on one lane a thread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fastwalk.adversaries.base import Adversary
from fastwalk.arrays import Floats, Ints, Words, i64, u64
from fastwalk.engine import select, trees
from fastwalk.engine.ledger import Ledger, charge, credit
from fastwalk.engine.moves import Moves
from fastwalk.engine.select import BAD_LENGTH, Choice
from fastwalk.engine.walk import Take, Walks, mover
from fastwalk.jit import jitable
from fastwalk.policies.base import Policy


class Block(NamedTuple):
    """All that changes while a block of seeds runs."""

    policy: Any
    adversary: Any
    adversary_rng: Words
    longest: float
    choice: Choice
    walks: Walks
    estimates: Floats  # beside the walks' list of first visits
    book: Ledger
    clock: Ints  # [2, lane]: the next epoch and the next checkpoint


class Rules(NamedTuple):
    """All that decides the code of a kernel. Parameters are in the state, and need no compiling."""

    policy: type[Policy[Any]]
    adversary: type[Adversary[Any]] | None
    tree: bool
    visiting: bool  # whether the policy or a record needs first visits
    lane_axes: tuple[tuple[int, ...], ...]

    @property
    def guarded(self) -> bool:
        return self.policy.is_plugin() or bool(self.adversary and self.adversary.is_plugin())

    @property
    def key(self) -> str:
        adversary = self.adversary and self.adversary.code_digest()
        return (
            f"{self.policy.code_digest()} {adversary} {self.tree} {self.visiting} {self.lane_axes}"
        )


class Epoch(NamedTuple):
    begin: Callable[[Block, int, int, int], None]
    """(block, first lane, end lane, t): set lengths, select, and stand each walk at its start."""
    take: Take
    """Take one move of a walk."""
    learn: Callable[[Moves, Block, int, int, int, int, int], None]
    """(table, block, first lane, end lane, end and stride of the first visits, t)."""


def assemble(rules: Rules) -> Epoch:
    policy, visiting, guarded = rules.policy, rules.visiting, rules.guarded
    hooks = policy.compiled_hooks()
    prepare, reward, finish = hooks["prepare"], hooks["reward"], hooks["finish"]
    estimate, observe = hooks["estimate"], hooks["observe"]
    estimating, observing = policy.defines("estimate"), policy.defines("observe")
    choose, refresh = _selector(rules, hooks)
    refreshing = refresh is not None
    opposed = rules.adversary is not None
    set_lengths, played = (rules.adversary or Adversary).compiled_hooks().values()

    @jitable
    def begin(b: Block, lo: int, hi: int, t: int) -> None:
        c, value, lanes = b.choice, b.walks.value[:-1], range(i64(lo), i64(hi))
        if opposed:
            for lane in lanes:
                set_lengths(b.adversary, value, lane, t, b.adversary_rng)
        if opposed and guarded:
            for channel in range(len(value)):
                for lane in lanes:
                    if not 0.0 <= value[channel, lane] <= b.longest:
                        c.fault[lane] = BAD_LENGTH
        if t <= c.warm_up:
            for lane in lanes:
                c.play[lane] = t - 1
        else:
            for lane in lanes:
                prepare(b.policy, lane, t, c.rng)
            choose(b.policy, c, lo, hi, t)
        charge(b.book, c.play, value, lo, hi)
        for lane in lanes:
            b.walks.node[lane] = c.play[lane]
        if opposed:
            for lane in lanes:
                played(b.adversary, i64(c.play[lane]), lane, t)

    @jitable
    def learn(table: Moves, b: Block, lo: int, hi: int, end: int, stride: int, t: int) -> None:
        s, w, lanes = b.policy, b.walks, range(i64(lo), i64(hi))
        visits = range(u64(lo), u64(end), u64(stride))
        later = range(u64(lo) + u64(len(w.length)), u64(end), u64(stride))  # than a walk's start
        if refreshing and t > b.choice.warm_up:
            for i in visits:
                trees.fetch_path(b.choice, i64(w.node[i]), i64(w.lane[i]))
        for lane in lanes:
            reward(s, i64(w.node[lane]), lane, w.length[lane])
        if estimating:
            for lane in lanes:
                b.estimates[lane] = estimate(s, i64(w.node[lane]), lane, w.length[lane])
            for i in later:
                lane = i64(w.lane[i])
                b.estimates[i] = estimate(s, i64(w.node[i]), lane, w.length[lane] - w.before[i])
        if observing:
            for lane in lanes:
                sample = b.estimates[lane] if estimating else w.length[lane]
                observe(s, i64(w.node[lane]), lane, sample, True)
            for i in later:
                lane = i64(w.lane[i])
                sample = b.estimates[i] if estimating else w.length[lane] - w.before[i]
                observe(s, i64(w.node[i]), lane, sample, False)
        for lane in lanes:
            finish(s, lane, t)
        if refreshing and t > b.choice.warm_up:
            for i in visits:
                refresh(s, b.choice, i64(w.node[i]), i64(w.lane[i]))  # type: ignore[misc]
        if visiting and len(b.book.covers):
            for i in visits:
                b.book.covers[w.lane[i], w.node[i]] += 1
        credit(b.book, table, w, lo, hi)

    transition = hooks["transition"] if policy.defines("transition") else None
    return Epoch(begin, mover(transition, opposed), learn)


def _selector(rules: Rules, hooks: dict[str, Any]) -> select.Selector:
    guarded = rules.policy.is_plugin()
    match rules.policy.selection(), rules.tree:
        case "mean", True:
            return trees.kinetic_tree(hooks)
        case "weight", True:
            return trees.sum_tree(hooks)
        case "weight", _:
            return select.weighted_draw(hooks, guarded)
        case "choose", _:
            return select.own_choice(hooks)
        case way, _:
            return select.highest_score(hooks, way == "mean", guarded)
