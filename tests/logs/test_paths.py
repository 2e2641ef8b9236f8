import pandas as pd
import polars as pl
import pytest

from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import fit, read_log
from tests.logs.support import SAVINGS, value_of

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

AB = {"a": 1.75, "b": 1}
CLICKS = "other-search\tA\texternal\t40\nA\tB\tlink\t30\n"


@pytest.mark.parametrize(
    ("content", "options", "right"),
    [
        *((f"a{mark}b\n" * 3 + "a\n", {}, AB) for mark in (" ", "\t", ",", "; ", " > ", ">", "->")),
        ("a\xa0>\xa0b\n" * 3 + "\na >\n", {}, AB),
        ("# exported today\npath\n" + '"a > b",,\n' * 3 + "a,,\n", {}, AB),
        *((f"a {mark} b\n" * 3 + "a\n", {}, AB) for mark in ("=>", "-->", "→", "»", ">>")),
        ("path\na > b\n" * 3 + "a\n", {}, AB),
        ("path,count\na > b,3\n" + "path,count\n# second file\na,1\n", {}, AB),
        ("path,count\n\"['a', 'b']\",3\n['a'],1\n", {}, AB),
        ("['a' 'b']\n" * 3 + '["a"]\n', {}, AB),
        ("[red] > [7]\n", {}, {"[red]": 2, "[7]": 1}),
        ("/ a / b\n", {}, {"/": 4, "a": 5, "b": 1}),
        ("a,b\n" * 3 + "a,\n", {}, AB),
        ("a::b\n" * 3 + "a\n", {"separator": "::"}, AB),
        ("a b\n" * 3 + "a\n", {"separator": "space"}, AB),
        ("a > a > a\na\n", {}, {"a": 2}),
        (
            "Organic Search > Organic Social\nNA > 007\n",
            {},
            {"Organic Search": 2, "Organic Social": 1, "NA": 2, "007": 1},
        ),
        ('"Paris, France",*\n', {}, {"Paris, France": 2, "*": 1}),
        ("Paris, France > Rome, Italy\n", {}, {"Paris, France": 2, "Rome, Italy": 1}),
        ("user,page\nuser,page\npage\n", {}, {"user": 2, "page": 1}),
        ("10 9\n2\n", {}, {"2": 1, "9": 1, "10": 2}),
        ("a > b > END\na > END\n", {"exit": "END"}, {"a": 1.5, "b": 1}),
        ("a > WON > b > LOST\nLOST\n", {"exit": ["WON", "LOST"]}, {"a": 1, "b": 1}),
        ("a > b\n" * 3 + "a\nc > c > a\n", {"max_length": 2}, AB),
        ("1 -1 2 -1 -2\n1 -1 -2\n", {}, {"1": 1.5, "2": 1}),
        ("@ITEM=1=a\n@ITEM=2=b\n<0> 1 -1 <4> 2 -1 -2\n", {}, {"a": 2, "b": 1}),
        ("path,count\na > b,3\na,1\nc,0\n", {}, AB),
        ("path,count\na > b,3.000E+03\na,1000\n", {}, AB),
        ('path,count\n"a,b",3\na,1\n', {}, AB),
        ("route\n" + "a;b\n" * 3 + "a\n", {"path": "route"}, AB),
        ("path;count\na b;3\na;1\n", {"separator": ";"}, AB),
        ("route;won;lost\na > b;1;2\na;0;1\n", {"path": "route", "count": ["won", "lost"]}, AB),
        ("user_id,path\n" + "1,a > b\n" * 3 + "2,a\n", {}, AB),
        ("path,value\na > b,9\na,1\n", {"count": "none"}, {"a": 1.5, "b": 1}),
        (CLICKS, {}, {"A": 1.75, "B": 1}),
        (CLICKS.replace("A", '"A"'), {}, {'"A"': 1.75, "B": 1}),
        (CLICKS.replace("B", '"B"_x'), {}, {"A": 1.75, '"B"_x': 1}),
        (CLICKS.replace("40", "20"), {}, {"A": 2, "B": 1}),
    ],
)
def test_values_and_page_order(write, content, options, right):
    found = value_of(fit(write(content), **options))
    assert list(found) == list(right)
    assert found == pytest.approx(right)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    "clean",
    [
        "path,count\na > é,1.5\na,0.5\n",
        "prev,curr,type,n\nother-empty,a,external,4\na,é,link,3\n",
    ],
    ids=["paths", "clickstream"],
)
def test_however_saved(write, clean, saving):
    assert value_of(fit(write(SAVINGS[saving](clean)))) == pytest.approx({"a": 1.75, "é": 1})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("paths", [["a > b", "a"], [["a", "b"], ["a"]]])
def test_data_frames(frame, paths):
    assert value_of(fit(frame({"path": paths, "count": [3, 1]}))) == pytest.approx(AB)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("path,won,lost\na > b,1,2\n", {}, "--count COLUMN"),
        ("path,count\na > b,-1\n", {}, "line 2.*from 0"),
        ("path,count\na > b,\n", {}, "line 2.*empty"),
        ("path,count\n", {}, "no visits"),
        ("# nothing\n", {}, "no visits"),
        ("path,count\na > b,3\na,1\nTotal,4\n", {}, "line 4.*totals"),
        ("path,count\na > b,3\n", {"count": "cuont"}, "Did you mean 'count'"),
        ("a > b,3\na,1\n", {}, "looks like a table"),
        ("route;times\na > b;3\na;1\n", {}, "looks like a table"),
        ("who,at,what\nx,1,a\nx,2,b\n", {}, "looks like a table"),
        ("x,2024-01-01 10:00,a\nx,2024-01-01 10:01,b\n", {}, "looks like a table"),
        (
            "wer;wann;wo;Umsatz\n" + "x;01.03.2024 10:00;a;\nx;01.03.2024 10:01;b;5\n" * 2,
            {},
            "looks like a table",
        ),
        ("source,target,probability\na,b,0.5\n", {}, "graph file, not a log"),
        ("March report\n\na > b\na\n", {}, "line 1.*title"),
        ("World Cup\n1 2 3\n2 3\n", {}, "line 1.*title"),
        ("step1,step2,step3\na,b\na\n", {}, "--layout wide"),
        ("a,b\nb,a\nb,a,a\na,b;c\n", {}, "--separator"),
        ("user,step1,step2\nu1,a,b\nu2,a,\n", {}, "--layout wide --session user"),
        ("wer;wo;Gerät\nx;a;\nx;b;m\ny;a;\ny;b;m\n", {}, "line 1.*header"),
        ("u0\ta b c\nu1\tb a\nu2\tc\n", {}, "(?s)looks like a table.*--path 2"),
        ("7;a,b\n9;b,a,a\n", {}, "looks like a table"),
        ("a > b\n", {"group": "/p/*"}, "no page matches"),
        ("a,b\n", {"layout": "wide", "session": 3}, "--session '3'"),
        ("a / b\na\n", {}, "--separator ' / '"),
        ("route,won,value\na > b,3,$1\na,1,$2\n", {}, "looks like a table"),
        ("from,a,b\na,0.5,0.5\nb,0,0.5\n", {}, "graph file, not a log"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", {}, "not a log"),
        ('Creator "x"\ngraph\n[\n  node\n  [\n    id 0\n  ]\n]\n', {}, "not a log"),
        ("1 2 -1 3 -1 -2\n", {}, "no order"),
        ("a > END\n", {"exit": "end"}, "Did you mean 'END'"),
        ("a > b\n", {"max_length": 1}, "no visits.*more than 1 view"),
        ("a > b\n", {"reward": "seconds"}, "--reward seconds can't apply"),
        ("a > b\n", {"gap": "30m"}, "--gap can't apply"),
        ("a > b\n", {"layout": "clickstream"}, "isn't a clickstream"),
        ("a > b\n", {"layout": "path"}, "Did you mean 'paths'"),
        (CLICKS, {}, "no visits to replay"),
    ],
)
def test_mistakes_name_their_cause(write, content, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_log(write(content), **options)


def test_a_stated_layout_settles_a_doubt(write):
    assert read_log(write("World Cup\n1 2 3\n2 3\n"), layout="paths").weight.sum() == 3
