import bz2
import gzip
import lzma
import os
import random
import subprocess
import sys

import pytest

from fastwalk import text
from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.tables import read_labels, read_numbers
from fastwalk.text import read_text
from tests.logs.support import SAVINGS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_accented_files_are_decoded_right(write, encoding):
    rng = random.Random(0)
    for _ in range(200):
        typed = "é," + "".join(rng.choices("ab01 ;>\n$èüßñç€–“£°µ", k=rng.randint(0, 12)))
        assert read_text(write(typed.encode(encoding))) == typed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x00\x00", "workbook"),
        ("a,b".encode("utf-16-le"), "byte-order mark"),
        (gzip.compress(b"a,b\n" * 100, mtime=0)[:-9], "unfinished gzip"),
    ],
)
def test_what_is_not_text_is_refused(write, content, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_text(write(content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_content_says_how_a_file_or_pipe_is_packed(write, pack):
    assert read_text(write(pack(b"a,b\n"), "file.gz")) == "a,b\n"
    out, into = os.pipe()
    os.write(into, pack(b"a,b\n"))
    os.close(into)
    assert read_text(f"/dev/fd/{out}") == "a,b\n"
    os.close(out)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit_counts_unpacked_bytes(write, monkeypatch, pack):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    with pytest.raises(FastwalkError, match="over the limit"):
        read_text(write(pack(b"a" * 1001)))


@pytest.mark.parametrize("saving", SAVINGS)
def test_numbers_however_saved(write, saving):
    names, numbers = read_numbers(write(SAVINGS[saving]("é,b\n0.5,1200.25\n-3,1e-2\n")))
    assert [name.lower() for name in names] == ["é", "b"]
    assert numbers.tolist() == [[0.5, 1200.25], [-3, 0.01]]


@pytest.mark.parametrize(
    ("content", "names", "numbers"),
    [
        ("0,1\n1,0\n", None, [[0, 1], [1, 0]]),
        ("1 2\n 3   4\n", None, [[1, 2], [3, 4]]),
        ("0.5\n2\n", None, [[0.5], [2]]),
        ("0,5\n0,05\n", None, [[0.5], [0.05]]),
        ("x\n0,5\n1\n", ["x"], [[0.5], [1]]),
        (",0,1\n0,5,6\n1,7,8\n", ["0", "1"], [[5, 6], [7, 8]]),
        ("0,1,2\n0.5,0.5,1\n", ["0", "1", "2"], [[0.5, 0.5, 1]]),
        ("a;b\n1.234,5;50%\n1 000;−2\n", ["a", "b"], [[1234.5, 0.5], [1000, -2]]),
        ('a,b\n"1,234.5",1\n', ["a", "b"], [[1234.5, 1]]),
    ],
)
def test_numbers(write, content, names, numbers):
    found, array = read_numbers(write(content))
    assert (found, array.tolist()) == (names, numbers)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("n/a,1\n2,3\n", "line 1.*'n/a'"),
        ("a,b\n1,2\n\n3,\n", "line 4.*'b' is empty"),
        ("a,b\n1,inf\n", "finite"),
        ("a;b\n1,234;2\n", "decimals or thousands"),
        ("a;b\n1,5;2.5\n", "isn't a finite number"),
        ("x\n0,5\n0,7\n", "decimal comma"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_bad_numbers_name_their_cause(write, content, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_numbers(write(content))


def test_labels_stay_as_typed(write):
    path = write('007\r\n\r\n NA \r\n"Paris, France"\r\n#top\r\nSão Paulo'.encode("cp1252"))
    assert read_labels(path) == ["007", "NA", "Paris, France", "#top", "São Paulo"]


@pytest.mark.parametrize("saving", SAVINGS)
def test_labels_may_be_a_column_of_a_table(write, saving):
    path = write(SAVINGS[saving]("views,page\n3,São Paulo\n1,007\n"))
    assert read_labels(path) == ["São Paulo", "007"]


def test_a_lone_header_is_dropped_with_a_warning(write):
    with pytest.warns(FastwalkWarning, match="as a header"):
        assert read_labels(write('Chosen in May\n""\nNode\nhome\n')) == ["home"]
        assert read_labels(write("# chosen in May\npage\npage\nhome\n")) == ["page", "home"]


def test_importing_the_readers_loads_no_data_engine():
    code = (
        "import sys, fastwalk.logs.visits, fastwalk.strategies.adversaries\n"
        "assert not {'polars', 'pandas'} & set(sys.modules)\n"
        "import fastwalk.graphs.families\n"
        "assert 'polars' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
