"""`identify`: a run of rules that stop, and name the best node."""

import itertools
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastwalk import files, specs
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.policies import RULES, Policy, default_rules, load_policy
from fastwalk.policies.base import Rule
from fastwalk.results import Results
from fastwalk.runner.experiments import GraphSpec, Policies, choose, several
from fastwalk.runner.options import Execution, Sampling
from fastwalk.runner.runs import execute
from fastwalk.strategies.adversary import Adversary

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits


@files.one_command()
def identify(
    graph: "GraphSpec | Visits",
    policies: Policies = None,
    *,
    delta: float | Iterable[float] | None = None,
    epsilon: float | Iterable[float] | None = None,
    epochs: int = 100_000,
    seeds: int = 1_000,
    seed: int = 0,
    checkpoints: int | str | Iterable[int] = 100,
    record: Collection[str] = (),
    playable: Iterable[str] | None = None,
    adversary: "str | Adversary[Any] | None" = None,
    then: GraphSpec | Iterable[GraphSpec] | None = (),
    period: int | None = None,
    delay: int = 0,
    batch: int = 1,
    **options: Any,
) -> Results:
    """Run each rule until it names the best node, or for `epochs` at most, and return the results.

    `policies` are rules: by default "track-model", "track-reward" and "even-split", and only the
    last two on recorded visits. A rule should name a node more than `epsilon` (by default 0) below
    the best in at most a share `delta` (by default 0.05) of the seeds. Either may be a list, and a
    rule that states its own, as in "track-model:delta=0.01", keeps that.

    Each seed records `stopped` (its epoch, or 0 if it never did), `recommended` (a position among
    the playable nodes) and `shortfall` (that node's gap). The other `options` are those of `run`,
    such as `out` and `threads`. The best node must stay the same, so an adversary or `then` is
    refused.
    """
    epochs = specs.count(epochs, "epochs")
    sampling = Sampling.read([epochs], seeds, seed, checkpoints, record).of_rules()
    execution = Execution(**options)
    replaying = not isinstance(graph, str | os.PathLike | Graph)
    rules = [
        load_rule(spec, target)
        for spec in several(policies, Policy) or default_rules(replaying)
        for target in targets(several(delta, str), several(epsilon, str))
    ]
    experiments = choose(graph, rules, adversary, epochs, playable, then, period, delay, batch)
    sampling.check_count(len(experiments))
    return execute([sampling.job(each, execution) for each in experiments], sampling, execution)


def targets(deltas: list[Any], epsilons: list[Any]) -> list[dict[str, Any]]:
    """Each δ with each ε, as a rule's parameters. An empty list leaves that one to the rule."""
    axes = {name: axis for name, axis in (("delta", deltas), ("epsilon", epsilons)) if axis}
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def load_rule(
    spec: "str | Policy[Any]",
    target: Mapping[str, Any],
    parameters: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Policy[Any]:
    """The rule with its `parameters`, and with those in `target` that it doesn't state itself."""
    rule = load_policy(spec, parameters=parameters, base=base)
    if not isinstance(rule, Rule):
        raise FastwalkError(
            f"{rule.name} never stops or names a node, so it can't identify the best. Use "
            f"{', '.join(RULES)}, or a class derived from fastwalk.Rule."
        )
    stated = {*(specs.parse(spec)[1] if isinstance(spec, str) else specs.given(rule))}
    stated.update(parameters or ())
    return load_policy(rule, parameters={key: target[key] for key in target if key not in stated})
