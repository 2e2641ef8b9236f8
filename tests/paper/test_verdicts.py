"""Every verdict follows from the data: each claim meets results that break it, and says so."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pytest

from fastwalk.paper.report import REPRODUCTIONS
from fastwalk.paper.reproduction import Workspace
from fastwalk.policies import POLICIES
from tests.paper import expected, laws
from tests.paper.expected import documented

PARTS = {part.__name__: part for parts in REPRODUCTIONS.values() for part in parts}
YES, NO, UNSURE = "consistent", "contradicted", "out of reach"


class Case(NamedTuple):
    """Results, and the verdict that they must give on each of a reproduction's claims in turn."""

    part: str
    story: str
    verdicts: list[str]
    law: Any = None
    tamper: Any = None


def few(count, value):
    return lambda lengths: np.where(np.arange(len(lengths)) < count, value, lengths)


CORRECTED, PRINTED = "exp-weights", "exp-weights:q=printed"
CASES = [
    Case("figure1", "as claimed", [YES, YES], laws.figure1()),
    Case("figure1", "straight lines", [NO, YES], laws.figure1(power=1)),
    Case("figure1", "ucb is worse", [YES, NO], laws.figure1(ucb=1.1)),
    Case("figure2", "as claimed", [YES, YES], laws.figure2()),
    Case("figure2", "node 1 leads", [YES, NO], laws.figure2(lead=-0.1)),
    Case("figure2", "nodes apart", [NO, YES], laws.figure2(), laws.disconnected),
    Case("theorem1", "as claimed", [YES, YES], laws.plateau()),
    Case("theorem1", "over the bound", [NO, YES], laws.plateau(height=2.4e9)),
    Case("theorem1", "still growing", [UNSURE, YES], laws.plateau(ring=laws.rising)),
    Case("theorem1", "1/α²", [YES, NO], laws.plateau(growth=np.square)),
    Case("theorem1", "log(1/α)", [YES, NO], laws.logarithmic()),
    Case("theorem1", "cut short", [YES, UNSURE], laws.plateau(others=laws.rising)),
    Case("theorem2", "as claimed", [YES, YES], laws.logarithmic()),
    Case("theorem2", "over the bound", [NO, YES], laws.logarithmic(height=1.7e6)),
    Case("theorem2", "1/α", [YES, NO], laws.plateau()),
    Case("theorem2", "a small power", [YES, NO], laws.plateau(growth=lambda x: x**0.25)),
    Case("theorem2", "a huge log", [YES, NO], laws.plateau(growth=lambda x: 1e6 * np.log(x))),
    Case("theorem2", "cut short", [YES, UNSURE], laws.logarithmic(others=laws.rising)),
    Case(
        "theorem2",
        "growing as ln T",
        [UNSURE, YES],
        laws.logarithmic(ring=lambda o, height: height * np.log(o.epoch)),
    ),
    Case("theorem3", "1/x⁴", [YES, YES], laws.pareto(4)),
    Case("theorem3", "1/x²", [NO, NO], laws.pareto(2)),
    Case("theorem3", "few plays", [UNSURE, UNSURE], lambda _, o: {"plays": 100}),
    Case("theorem4", "as claimed", [YES, YES, YES], laws.theorem4()),
    Case("theorem4", "T^⅔", [NO, YES, YES], laws.theorem4(power=1 / 6)),
    Case("theorem4", "K^0.8 under the bound", [YES, UNSURE, YES], laws.theorem4(node_power=0.3)),
    Case("theorem4", "over in T", [NO, YES, YES], laws.theorem4({"horizon": 1.1})),
    Case("theorem4", "over in K", [YES, NO, YES], laws.theorem4({"nodes": 1.1})),
    Case("theorem4", "over in α", [YES, YES, NO], laws.theorem4({"centrality": 1.1})),
    Case("theorem4", "worst gap not run", [UNSURE] * 3, laws.theorem4(peak=0.1)),
    Case("theorem5", "as claimed", [YES, YES], laws.theorem5()),
    Case("theorem5", "0.4√T", [YES, NO], laws.theorem5(level=0.4)),
    Case("theorem5", "0.3√T", [NO, NO], laws.theorem5(level=0.3)),
    Case("theorem5", "T^⅓", [NO, YES], laws.theorem5(power=1 / 3)),
    Case("theorem6", "as claimed", [YES], laws.theorem6()),
    Case("theorem6", "a fifth over", [NO], laws.theorem6(over=0.2)),
    Case("theorem6", "a twentieth over", [UNSURE], laws.theorem6(over=0.05)),
    Case("theorem7", "as claimed", [YES, YES], laws.theorem7()),
    Case("theorem7", "printed escaped", [NO, YES], laws.theorem7(["printed"])),
    Case("theorem7", "repaired escaped", [YES, NO], laws.theorem7(["repaired"])),
    Case("theorem7", "one adversary escaped", [YES, YES], laws.theorem7(["printed"], ["0"])),
    Case("algorithm3", "as claimed", [YES] * 4, laws.algorithm3(), laws.walks(np.ones_like)),
    Case("algorithm3", "printed is linear", [NO, YES, NO, YES], laws.algorithm3([PRINTED])),
    Case(
        "algorithm3",
        "corrected is linear, and walks are long",
        [YES, NO, NO, NO],
        laws.algorithm3([CORRECTED]),
        laws.walks(few(100, 111)),
    ),
    Case("propositions", "real walks", [YES, NO, YES]),
    Case("propositions", "a step too many", [NO] * 3, None, laws.samples(lambda z, _: z + 1)),
    Case(
        "propositions",
        "samples that suit the printed q",
        [NO, YES, NO],
        None,
        laws.samples(laws.unbiased_under_printed_q),
    ),
    Case("lemma1", "real walks", [NO, YES]),
    Case("lemma1", "a step shorter", [YES, YES], None, laws.walks(lambda lengths: lengths - 1)),
    Case("lemma1", "a step longer", [NO, NO], None, laws.walks(lambda lengths: lengths + 1)),
    Case("lemma3", "real walks", [NO, YES]),
    Case("lemma3", "a few vast walks", [NO, NO], None, laws.walks(few(10, 1e6))),
    Case("lemma3", "no long walk", [UNSURE, YES], None, laws.walks(np.ones_like)),
    Case("lemma4", "as claimed", [YES, YES], laws.lemma4()),
    Case("lemma4", "too many covers", [NO, YES], laws.lemma4(shift=2)),
    Case("lemma4", "too few", [YES, NO], laws.lemma4(shift=-2)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.part}: {case.story}")
def test_verdicts_follow_the_results(case, follow, tmp_path, monkeypatch):
    follow(case.law)
    if case.tamper:
        monkeypatch.setattr(*case.tamper)
    # Stopping at the last finding saves drawing the figure.
    findings = list(islice(PARTS[case.part](Workspace(tmp_path, True)), len(case.verdicts)))
    assert [finding.verdict for finding in findings] == case.verdicts
    assert {finding.claim for finding in findings} <= documented().keys()


def test_every_claim_has_a_case_that_breaks_it_and_one_that_does_not():
    claims = 0
    for part in PARTS:
        by_claim = list(zip(*(case.verdicts for case in CASES if case.part == part), strict=True))
        assert by_claim and all(NO in seen and len(set(seen)) > 1 for seen in by_claim), part
        claims += len(by_claim)
    assert claims == len(documented())


def test_the_check_of_a_quick_run_fails_on_any_difference():
    rows = [{"claim": claim, "verdict": verdict} for claim, verdict in expected.quick().items()]
    assert expected.differences(rows) == []
    for other in (
        rows[1:],
        [rows[0] | {"verdict": NO}, *rows[1:]],
        [*rows, rows[0] | {"claim": "?"}],
    ):
        assert len(expected.differences(other)) == 1


@pytest.mark.parametrize("part", ["theorem5", "theorem7"])
def test_a_new_built_in_enters_no_verdict(part, follow, tmp_path, monkeypatch):
    monkeypatch.setitem(POLICIES, "newcomer", POLICIES["uniform"])
    follow(getattr(laws, part)())
    list(islice(PARTS[part](Workspace(tmp_path, True)), 2))
    sweeps = [path.read_text("utf-8") for path in tmp_path.glob("*.toml")]
    assert sweeps and all("detect-commit" in text and "newcomer" not in text for text in sweeps)
