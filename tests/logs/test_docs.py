import re
import shlex
import shutil

import pytest

from fastwalk import fit, load
from tests.docs import DOCS, blocks
from tests.logs.support import SHOP, fastwalk, value_of


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").mkdir()
    shutil.copy(SHOP, tmp_path / "examples")
    return tmp_path


def test_the_tutorial_prints_what_it_shows(clone):
    session = "".join(blocks("log-tutorial.md", "console")).replace("\\\n", "")
    for step in session.split("$ fastwalk ")[1:]:
        command, _, shown = step.partition("\n")
        printed = re.sub(r"(?m) +$", "", fastwalk(*shlex.split(command)).output)
        assert re.fullmatch("(?s)" + ".*".join(map(re.escape, shown.split("...\n"))), printed)
    assert (clone / "ranking.png").exists() and (clone / "replay.png").exists()

    text = (DOCS / "log-tutorial.md").read_text("utf-8")
    for row in load("replay.h5").summary().itertuples():
        claimed = re.search(rf"\| `{row.policy}` \| ([\d,]+) \|", text)[1].replace(",", "")
        assert row.mean == pytest.approx(int(claimed), rel=0.2)


@pytest.mark.parametrize("page", ["logs.md"])
def test_the_python_runs(clone, page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out


def test_the_sample_files_read(write):
    graphs = [fit(write(text)) for text in blocks("logs.md", "csv")]
    first = [next(iter(value_of(graph).values())) for graph in graphs]
    assert first == pytest.approx([2, 2.5])
