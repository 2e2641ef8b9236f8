"""The README and the docs hold together, and say what the program does."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

import fastwalk
from fastwalk.cli import COMMANDS, main
from tests.docs import DOCS, blocks

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def listed(kind):
    return json.loads(CliRunner().invoke(main, ["list", kind, "--format", "json"]).stdout)[kind]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_page_and_command_is_listed():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])
    assert all(f"`{name}" in (DOCS / "cli.md").read_text("utf-8") for name in COMMANDS)


@pytest.mark.parametrize("kind", ["graphs", "policies", "adversaries"])
def test_every_name_and_parameter_is_documented(kind):
    text, rows = (DOCS / f"{kind}.md").read_text("utf-8"), listed(kind)
    assert len(rows) >= 8
    for row in rows:
        for name in row["name"], *re.findall(r"(\w+)=", row["parameters"]):
            assert re.search(rf"[`:]{name}[`=]", text), name


def test_list_says_what_a_policy_knows_and_reads():
    rows = {row["name"]: (row["knows"], row["reads"]) for row in listed("policies")}
    assert rows["ucb1"] == ("nothing", "reward")
    assert rows["exp-weights"] == ("M, T", "first visits")
    assert rows["edge-hedge"] == ("M", "transitions")
    for format_ in "table", "csv":
        assert "gaussian-exit" in CliRunner().invoke(main, ["list", "--format", format_]).stdout


@pytest.mark.parametrize("page", ["adversaries.md", "sampling.md", "precision.md"])
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lengths.csv").write_text("".join(blocks(page, "csv")))
    for line in "".join(blocks(page, "sh")).splitlines():
        done = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
        assert done.exit_code == 0, done.output
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


def test_the_reference_lists_every_public_name_and_no_other():
    rows = re.findall(r"^\| (`.*?) \|", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE)
    assert {name for row in rows for name in re.findall(r"`(\w+)", row)} == set(fastwalk.__all__)
