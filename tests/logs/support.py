import gzip
import itertools
from pathlib import Path

import pytest
from click.testing import CliRunner

from fastwalk.cli import main
from fastwalk.graphs.analysis import values

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
SHOP = ROOT / "examples" / "synthetic_shop.csv"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the third-party data is absent")


def value_of(graph):
    return dict(zip(graph.labels, values(graph).tolist(), strict=True))


def fastwalk(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def _cells(change):
    return lambda text: "".join(change(line.split(",")) + "\n" for line in text.splitlines())


def _header(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


# Ways to save a comma-separated table without changing what it says.
SAVINGS = {
    "plain": str,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": _cells("\t".join),
    "bars": _cells("|".join),
    "decimal commas": _cells(lambda cells: ";".join(cells).replace(".", ",")),
    "quoted decimal commas": _cells(lambda cells: '"' + '","'.join(cells).replace(".", ",") + '"'),
    "spaces": _cells(", ".join),
    "spaces and quotes": _cells(lambda cells: ", ".join(f'"{cell}"' for cell in cells)),
    "empty column": _cells(lambda cells: ",".join(cells) + ","),
    "empty rows": lambda text: "".join(
        line + gap
        for line, gap in zip(text.splitlines(True), itertools.cycle(["\n", ",,\n", " \n"]))
    ),
    "upper header": _header(str.upper),
    "title": lambda text: 'Report, "March\nExported;today\n\n' + text,
    "sep line": lambda text: "sep=,\n" + text,
    "fence": lambda text: f"```csv\n{text}```\n",
}


def spelled(visits):
    """The visits' pages, as in "a b, c"."""
    pages = [visits.labels[page] for page in visits.page]
    return ", ".join(" ".join(pages[start:end]) for start, end in itertools.pairwise(visits.start))
