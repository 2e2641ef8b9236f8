"""The command, its folder and its report."""

import base64
import json
import re
from html.parser import HTMLParser
from itertools import islice

import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import fastwalk
from fastwalk import FastwalkError, FastwalkWarning
from fastwalk.cli import main
from fastwalk.paper.lemmas import lemma4
from fastwalk.paper.report import REPRODUCTIONS, reproduce
from fastwalk.paper.reproduction import Workspace
from fastwalk.plots import style
from fastwalk.results.writer import sole_writer
from tests.paper import laws
from tests.paper.test_verdicts import CASES


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute, of=None):
        return [a[attribute] for tag, a in self.tags if attribute in a and of in (None, tag)]


@pytest.fixture(autouse=True)
def coarse_pictures():
    """No test here looks at a pixel, and fewer are quicker to draw."""
    with pyplot.rc_context({"savefig.dpi": 30}):
        yield


def quickly(names, out, **options):
    return reproduce(names, out=out, quick=True, progress=False, **options)


@pytest.mark.parametrize("name", REPRODUCTIONS)
def test_each_reproduction_reports_its_findings_and_figures(name, follow, tmp_path):
    law = {case.part: case.law for case in reversed(CASES)}
    follow(lambda sweep, outcome: law[sweep if name == "errata" else name](sweep, outcome))
    findings = quickly(name, tmp_path)

    claims = {case.part: len(case.verdicts) for case in CASES}
    assert len(findings) == sum(claims[part.__name__] for part in REPRODUCTIONS[name])
    page = Page(tmp_path)
    assert all(part.__doc__.partition("\n")[0] in page.text for part in REPRODUCTIONS[name])
    for finding in findings.itertuples():
        assert f"{finding.claim} {finding.verdict}" in page.text
        assert all(text in page.text for text in (finding.says, finding.measured, finding.rule))
    figures = [
        (tmp_path / name / f"{part.__name__}.png").read_bytes() for part in REPRODUCTIONS[name]
    ]
    shown = [re.fullmatch(r"data:image/png;base64,(.*)", src)[1] for src in page.values("src")]
    assert list(map(base64.b64decode, shown)) == figures
    # Nothing is fetched, and every link lands.
    ids = page.values("id")
    assert len(set(ids)) == len(ids)
    assert set(page.values("href")) <= {"data:,", *(f"#{target}" for target in ids)}


def test_a_report_keeps_earlier_sections_and_names_those_it_lacks(follow, tmp_path):
    follow(laws.theorem6())
    quickly("Theorem 6", tmp_path)
    follow(laws.pareto(2))
    assert set(quickly(["theorem3", "theorem-3"], tmp_path)["reproduction"]) == {"theorem3"}
    page = Page(tmp_path)
    assert page.values("id", of="section") == ["theorem3", "theorem6"]
    assert "1 consistent, 2 contradicted, 0 out of reach." in page.text
    assert "Not run yet: figure1, figure2, theorem1, theorem2, theorem4, theorem5," in page.text

    record = tmp_path / "theorem6" / "theorem6.json"
    record.write_text(record.read_text("utf-8").replace("Realised", "<script>"), "utf-8")
    quickly("theorem3", tmp_path)
    assert "<script> regret" in Page(tmp_path).text

    record.write_text("{")
    with pytest.warns(FastwalkWarning, match="Delete both, and reproduce theorem6"):
        quickly("theorem3", tmp_path)
    assert Page(tmp_path).values("id", of="section") == ["theorem3"]


def test_sweeps_are_ordinary_and_resume(tmp_path):
    workspace = Workspace(tmp_path, quick=True, seed=5, execution={"progress": False})
    findings = list(islice(lemma4(workspace), 2))
    assert [finding.verdict for finding in findings] == ["contradicted", "consistent"]

    spec, out = tmp_path / "lemma4-quick.toml", tmp_path / "lemma4-quick.h5"
    before = out.read_bytes()
    assert fastwalk.load(out).root_seed == 5
    assert not fastwalk.estimate_sweep(spec, out=out).experiments["seeds"].any()
    assert list(islice(lemma4(workspace), 2)) == findings
    assert out.read_bytes() == before


def test_the_command_prints_the_findings(follow, tmp_path):
    follow(laws.theorem6(over=0.5))
    words = ["reproduce", "theorem6", "--quick", "-o", str(tmp_path / "new" / "folder")]
    done = CliRunner().invoke(main, [*words, "--format", "json"])
    assert not done.exit_code
    assert [row["verdict"] for row in json.loads(done.stdout)] == ["contradicted"]
    assert "[1/1] Theorem 6" in done.stderr and "report.html" in done.stderr


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ("theorem8", {}, "unknown reproduction 'theorem8'"),
        ((), {"threads": 0}, "threads must be at least 1"),
        ((), {"seed": -1}, "seed must be at least 0"),
    ],
)
def test_a_mistake_leaves_no_folder(tmp_path, names, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        quickly(names, tmp_path / "paper", **options)
    assert not list(tmp_path.iterdir())


def test_a_file_or_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FastwalkError, match="is a file"):
        quickly("figure2", tmp_path / "notes")
    with sole_writer(tmp_path / "report.html"), pytest.raises(FastwalkError, match="another run"):
        quickly("figure2", tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        *(f"theorem6/{n}" for n in ("theorem6.png", "theorem6.json", "horizons-quick.toml")),
    ],
)
def test_only_its_own_files_are_replaced_unasked(follow, tmp_path, name):
    follow(laws.theorem6())
    (tmp_path / "theorem6").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(FastwalkError, match="isn't an earlier version"):
        quickly("theorem6", tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    quickly("theorem6", tmp_path, overwrite=True)
    assert (tmp_path / name).read_bytes() != b"mine"


def test_a_folder_of_release_1_goes_on_without_seals(follow, tmp_path, monkeypatch):
    follow(laws.theorem6())
    with monkeypatch.context() as patch:
        patch.setattr(style, "_sealed", lambda content: content)
        quickly("theorem6", tmp_path)
    assert not style.is_ours(figure := tmp_path / "theorem6" / "theorem6.png")
    quickly("theorem6", tmp_path)
    assert style.is_ours(figure)


def test_python_gets_the_claims_as_a_table(tmp_path, follow):
    follow(laws.figure2())
    findings = reproduce(["figure2"], out=tmp_path / "paper", quick=True)
    assert any("Figure 2: node 0 is best" in claim for claim in findings.claim)
