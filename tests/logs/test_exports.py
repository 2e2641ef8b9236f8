"""Files like real exports, each standing for a kind of fault, and others of the same kinds."""

import json
from pathlib import Path

import pandas as pd
import pytest

from fastwalk import text
from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.logs.reading import read_log
from tests.logs.support import spelled

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

CASES = Path(__file__).with_name("cases")
T = "2024-03-01 08:00:0"


@pytest.fixture
def log(write):
    """A file among the cases, or one with this content."""
    return lambda given: write(given) if "\n" in given else CASES / given


@pytest.mark.parametrize(
    ("given", "options", "right"),
    [
        ("event_column.csv", {"where": "event_name=page_view"}, "/home /price, /blog"),
        ("visit_and_session.csv", {"session": "visit_id"}, "/home /price, /blog, /home"),
        ("shared_session_id.csv", {}, "/home /price, /blog, /blog"),
        ("user_beside_session.csv", {}, "/home /account, /blog"),
        ("duplicate_rows.csv", {}, "/home, /blog /price"),
        ("start_and_complete.csv", {"where": "lifecycle:transition=start"}, "check pay, check"),
        ("newest_first.csv", {}, "/go /shop /cart, /go /shop /cart"),
        ("several_clocks.csv", {"time": "derived_tstamp"}, "/home /price"),
        ("paths_with_times.tsv", {}, "Oak Tree Leaf, Oak Acorn, Leaf Tree"),
        ("spmf_short_end.txt", {}, "1 2 3, 2 3"),
        # The page is the column that holds pages, whatever it is called.
        (
            f"distinct_id,ts,event,href,referrer\nu,{T}1,$pageview,/a,/x\nu,{T}2,$pageview,/b,/a\n",
            {},
            "/a /b",
        ),
        (f"user,time,state,doc\nu,{T}1,Ohio,/a\nu,{T}2,Ohio,/b\n", {}, "/a /b"),
        (f"user,time,item_id,doc\nu,{T}1,,/a\nu,{T}2,7,/b\nu,{T}3,,/c\n", {}, "/a /b /c"),
        (f"user,time,event,land\nu,{T}1,view,UK\nu,{T}2,cart,UK\n", {}, "view cart"),
        (f"user,time,page,url\nu,{T}1,a,/x\nu,{T}2,b,/y\n", {}, "a b"),
        (f"session,time,path\nx,{T}1,Home Page\nx,{T}2,Shop\n", {}, "Home Page Shop"),
        # The session is the column that is filled, and an id that visitors share is no session.
        (f"user_id,anonymous_id,time,page\n,k,{T}1,a\nu,k,{T}2,b\n", {}, "a b"),
        (f"session_id,user_id,time,page\n,u,{T}1,a\n,u,{T}2,b\n", {}, "a b"),
        (f"user,session,time,page\nu,1,{T}1,a\nu,1,{T}2,b\nv,1,{T}3,c\n", {}, "a b, c"),
        (f"user,session,time,page\nu,k,{T}1,a\nv,k,{T}2,b\nw,k,{T}3,c\n", {}, "a, b, c"),
        (f"user,session,time,page\n,k,{T}1,a\nu,k,{T}2,b\nu,k,{T}3,c\n", {}, "a b c"),
        (f"session,time,page\n0,{T}1,a\n0,{T}2,b\n1,{T}3,c\n", {}, "a b, c"),
        # The time is the column that moves.
        (f"user,joined,seen,page\nu,2020-01-01,{T}2,b\nu,2020-01-01,{T}1,a\n", {}, "a b"),
        ("user,client_ts,page\nu,1709280002000,b\nu,1709280001000,a\n", {}, "a b"),
        (f"user,day,at,page\nu,2024-03-01,{T}2,b\nu,2024-03-01,{T}1,a\n", {}, "a b"),
        (f"user,position,at,page\nu,1,{T}3,c\nu,1,{T}2,b\nu,2,{T}1,a\n", {}, "a b c"),
        # Only an event's id proves a repeat, and the first copy keeps its place.
        (
            f"uuid,user,time,page\n1,u,{T}1,a\n2,u,{T}1,b\n1,u,{T}1,a\n3,u,{T}2,c\n4,u,{T}3,d\n",
            {},
            "a b c d",
        ),
        (f"id,user,time,page\n1,u,{T}1,a\n2,u,{T}1,a\n3,u,{T}2,b\n4,u,{T}3,c\n", {}, "a a b c"),
        (f"view_id,user,time,page\n1,u,{T}1,a\n1,u,{T}1,a\n2,u,{T}2,b\n", {}, "a b"),
        (f"user,time,index,page\nu,{T}1,1,a\nu,{T}1,2,b\nu,{T}2,3,c\n", {}, "a b c"),
        (f"user,time,page,type\nu,{T}1,a,news\nu,{T}2,a,news\nu,{T}3,b,shop\n", {}, "a a b"),
        (f"user,time,page\nu,{T}1,a\nu,{T}1,b\nu,{T}2,c\nu,{T}3,d\n", {}, "a b c d"),
        (f"# session,time,page\nx,{T}2,b\nx,{T}1,a\n", {}, "a b"),
        (f"# By user, page and time\nuser,time,page\nx,{T}2,b\nx,{T}1,a\n", {}, "a b"),
        (f"user,time,journey\nu,{T}1,/a|/b\nu,{T}2,/c\n", {}, "/a /b, /c"),
    ],
)
def test_the_right_visits_are_read(log, given, options, right):
    assert spelled(read_log(log(given), **options)) == right


@pytest.mark.parametrize(
    ("given", "doubt", "right"),
    [
        ("event_column.csv", "--where 'event_name=page_view'", "/home /price /price, /blog"),
        ("session_minus_one.csv", "4 events with no session", "/home /price"),
        (
            "start_and_complete.csv",
            "--where 'lifecycle:transition=start'",
            "check check pay pay, check check",
        ),
        (
            f"case,activity,time,phase\n1,a,{T}1,go\n1,a,{T}2,done\n1,b,{T}3,go\n1,b,{T}4,done\n",
            "--where 'phase=go'",
            "a a b b",
        ),
        (f"session,time,page\n0,{T}1,a\nk7,{T}2,b\n0,{T}3,a\n", "2 events with no session", "b"),
        (f"session,time,page\nundefined,{T}1,a\nk7,{T}2,b\n", "1 event with no session", "b"),
        (f"user,time,page\nu,{T}1,a\nu,{T}1,a\nu,{T}2,b\nu,{T}3,c\n", "1 row identical", "a a b c"),
        (
            f"event_id,user,time,page\n1,u,{T}1,a\n1,u,{T}1,a\n1,u,{T}2,b\n1,u,{T}3,c\n",
            "1 row identical",
            "a a b c",
        ),
        (
            f"user,session,time,page\nanon,k,{T}1,a\nu,k,{T}2,b\nu,k,{T}3,c\n",
            "--session user --session session",
            "a b c",
        ),
        (f"user,time,seen,page\nu,40,{T}1,a\nu,7,{T}2,b\n", "'seen'.*--time", "b a"),
        (f"user,time,path\nu,{T}1,a b c\nv,{T}2,a\n", "as one page.*--path", "a b c, a"),
        (f"event_id,user,time,page\n1,u,{T}1,a\n1,u,{T}2,a\n2,u,{T}3,b\n", "repeats", "a a b"),
        (f"user,time,action,doc\nu,{T}1,open,/a\nu,{T}2,share,/b\n", "'doc'.*--page", "open share"),
        (f"user,time,event,part\nu,{T}1,Open,a\nu,{T}2,Tap,b\n", "'part'.*--page", "Open Tap"),
        (
            f"user,time,page,type\nu,{T}1,a,page\nu,{T}2,a,track\nu,{T}3,b,page\nv,{T}3,b,page\n",
            "--where 'type=page'",
            "a a b, b",
        ),
        (
            f"user,visit_no,time,page\nu,1,{T}1,a\nu,2,{T}2,b\n",
            "--session 'user' --session 'visit_no'",
            "a b",
        ),
        (
            f"tab_id,sid,time,page\nu,1709280001,{T}1,a\nv,1709280001,{T}2,b\nu,1709280001,{T}3,c\n",
            "--session tab_id --session sid",
            "a b c",
        ),
        *(
            (f"session,time,page\n{none},{T}1,a\nk7,{T}2,b\n", "1 event with no session", "b")
            for none in ("-1.0", "-999", "<NA>", "Null", "[unknown]", "NO_SESSION")
        ),
        (f"user,time,hit_index,page\nu,{T}1,2,b\nu,{T}1,1,a\nu,{T}2,3,c\n", "'hit_index'", "b a c"),
        (f"user,time,page\nu,{T}1,NULL\nu,{T}2,b\n", "'NULL'.*--ignore", "NULL b"),
        (f"ip,time,url\nu,{T}1,/a\nu,{T}2,/a.css\n", "'/a.css'.*--ignore", "/a /a.css"),
        ("1 -1 2 -1\n2 -1\n", "'-1' counts as a page.*--ignore", "1 -1 2 -1, 2 -1"),
    ],
)
def test_what_only_the_user_knows_is_asked(log, given, doubt, right):
    with pytest.warns(FastwalkWarning, match=doubt):
        assert spelled(read_log(log(given))) == right


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (
            "visit_and_session.csv",
            r"'session_id' \(such as 's1'\), 'visit_id' \(such as 'v1'\).*--session",
        ),
        ("several_clocks.csv", r"'collector_tstamp' \(such as '2024.*'derived_tstamp'.*--time"),
        ("comment_as_header.tsv", "give it a header"),
        ("wide_export.csv", "a visit on each row.*--path"),
        ("access.log", "web server's log"),
        ("#Fields: date time method uri\n2024-03-01 08:00:00 GET /a\n", "web server's log"),
        (f"[{T}1] u1 opened the shop\n[{T}2] u1 left\n", "give it a header"),
        (
            f"user,time,event,content\nu,{T}1,view,Oak\nu,{T}2,click,Elm\n",
            r"'content' \(such as 'Oak'\).*--page",
        ),
        (f"user,time,here,there\nu,{T}1,/a,/x\nu,{T}2,/b,/y\n", "'here'.*'there'.*--page"),
        (f"visit,time,url_1,url_2\nv,{T}1,/a,/b\nw,{T}2,/a,\n", "a visit on each row"),
        ("Entry,Second,Third\n/a,/b,/c\n/a,/b,\n/b,,\n", "line 1.*header"),
        (f"who,time,path\nu,{T}1,/a\nu,{T}2,/b\n", "'who'.*--session"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_candidates(log, given, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_log(log(given))


def test_a_session_that_holds_much_of_the_log_is_pointed_out(write):
    rows = [f"{'n/k' if row % 2 else row},{1_700_000_000 + row},{row % 3}\n" for row in range(200)]
    with pytest.warns(FastwalkWarning, match="One visit has 100 of the 200 views"):
        read_log(write("session,time,page\n" + "".join(rows)))


def test_one_long_visit_is_not_judged_cell_by_cell(write, monkeypatch):
    calls, normalize = [], text.normalize
    monkeypatch.setattr(text, "normalize", lambda *given: calls.append(1) or normalize(*given))
    assert len(read_log(write("a b c d " * 250_000)).page) == 1_000_000
    assert len(calls) < 100_000


def test_json_lines_and_workbooks_agree_with_csv(write, tmp_path):
    times = pd.to_datetime([f"{T}1", f"{T}3", f"{T}9"])
    frame = pd.DataFrame({"session": [7, 7, 8], "time": times, "page": ["NA", "é", "007"]})
    right = read_log(write(frame.to_csv(index=False)), reward="seconds").digest
    frame.to_excel(tmp_path / "log.xlsx", index=False, startrow=2)
    records = frame.astype({"time": str}).to_dict("records")
    nested = [{"session": {"id": row.pop("session")}} | row for row in records]
    lines = write("\n".join(map(json.dumps, nested)), "log.jsonl")
    for path in tmp_path / "log.xlsx", lines, write(json.dumps(nested, indent=1), "log.json"):
        assert read_log(path, reward="seconds").digest == right
    with pytest.raises(FastwalkError, match="as a workbook"):
        read_log(write(b"PK\x03\x04 and no more"))


def test_rows_that_sum_up_views_get_a_warning_that_settles_it(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("session,time,page,views\na,1,/x,3\na,2,/y,1\nb,1,/y,2\nb,2,/x,1\n")
    with pytest.warns(FastwalkWarning, match="add --value 'views'"):
        assert read_log(path).total.tolist() == [2, 2]
    assert read_log(path, value="views").total.tolist() == [4, 3]
