"""Files like real exports, each standing for a kind of fault, and others of the same kinds."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from fastwalk import text
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import read_log
from tests.logs.support import fastwalk, spelled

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
        ("event_column.csv", {}, "/home /price, /blog"),
        ("event_column.csv", {"where": "event_name!="}, "/home /price /price, /blog"),
        ("visit_and_session.csv", {"session": "visit_id"}, "/home /price, /blog, /home"),
        ("shared_session_id.csv", {}, "/home /price, /blog, /blog"),
        ("user_beside_session.csv", {}, "/home /account, /blog"),
        ("duplicate_rows.csv", {}, "/home, /blog /price"),
        ("start_and_complete.csv", {"where": "lifecycle:transition=start"}, "check pay, check"),
        ("newest_first.csv", {}, "/go /shop /cart, /go /shop /cart"),
        ("several_clocks.csv", {}, "/home /price"),
        ("several_clocks.csv", {"time": "collector_tstamp"}, "/price /home"),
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
        (f"user,session,time,page\nanon,k,{T}1,a\nu,k,{T}2,b\nanon,k,{T}3,c\n", {}, "a b c"),
        (f"user,session,time,page\nx9,7,{T}1,a\nu,7,{T}2,b\nv,8,{T}3,c\n", {}, "a b, c"),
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
        (f"uuid,user,time,page\n1,u,{T}1,a\n2,u,{T}1,a\n3,u,{T}2,b\n4,u,{T}3,c\n", {}, "a a b c"),
        (f"view_id,user,time,page\n1,u,{T}1,a\n1,u,{T}1,a\n2,u,{T}2,b\n", {}, "a b"),
        (f"user,time,index,page\nu,{T}1,1,a\nu,{T}1,2,b\nu,{T}2,3,c\n", {}, "a b c"),
        (f"user,time,page,type\nu,{T}1,a,news\nu,{T}2,a,news\nu,{T}3,b,shop\n", {}, "a a b"),
        (f"user,time,page\nu,{T}1,a\nu,{T}1,b\nu,{T}2,c\nu,{T}3,d\n", {}, "a b c d"),
        (f"# session,time,page\nx,{T}2,b\nx,{T}1,a\n", {"session": "session"}, "a b"),
        (f"#,session,time,page\n1,x,{T}2,b\n2,x,{T}1,a\n", {}, "a b"),
        (f"# By user, page and time\nuser,time,page\nx,{T}2,b\nx,{T}1,a\n", {}, "a b"),
        (f"user,time,journey\nu,{T}1,/a|/b\nu,{T}2,/c\n", {}, "/a /b, /c"),
        (f"user,time,hit_index,page\nu,{T}1,2,b\nu,{T}1,1,a\nu,{T}2,3,c\n", {}, "a b c"),
        ("user,date,step,page\nx,2024-01-01,2,b\nx,2024-01-01,1,a\n", {}, "a b"),
        ("session,step,page\nx,3,a\nx,1,a\nx,2,b\n", {}, "a b a"),
        ("session,page,seconds_on_page\nx,b,9\nx,a,4\nx,a,7\n", {}, "b a a"),
        (f"session,time,received_at,page\nx,{T}2,{T}5,b\nx,{T}1,{T}4,a\n", {}, "a b"),
        (f"session,time,page,views\nx,{T}1,a,2\nx,{T}2,b,2\ny,{T}3,b,1\n", {}, "a b, b"),
        # Vendors' exports
        (
            "distinct_id,timestamp,event,properties.$session_id,properties.$current_url\n"
            f"u,{T}1,$pageview,k,/a\nu,{T}2,$autocapture,k,/a\nu,{T}3,$pageview,k,/b\n",
            {},
            "/a /b",
        ),
        (
            "event,distinct_id,time,$current_url\n$mp_web_page_view,u,1709280001,/a\n"
            "$mp_click,u,1709280002,/a\n$mp_web_page_view,u,1709280003,/b\n",
            {},
            "/a /b",
        ),
        (
            "amplitude_id,session_id,event_time,event_type,[Amplitude] Page URL\n"
            f"9,7,{T}1,[Amplitude] Page Viewed,/a\n9,7,{T}2,session_start,\n"
            f"9,7,{T}3,[Amplitude] Page Viewed,/b\n",
            {},
            "/a /b",
        ),
        (
            "idVisit,type (actionDetails 0),url (actionDetails 0),type (actionDetails 1),"
            "url (actionDetails 1)\n1,action,/a,download,/a.pdf\n2,action,/a,action,/b\n",
            {"layout": "wide"},
            "/a, /a /b",
        ),
        # Labels
        ("Home\xa0Page > a\nHome Page\n", {}, "Home Page a, Home Page"),
        ("session,page\nx,a\u202fb\nx,a b\nx,e\u0301\nx,\xe9\n", {}, "a b a b é é"),
        ("session,page\nx,7.0\nx,7\n", {}, "7 7"),
        ("Start > a > Start\na > End > b\n", {}, "Start a Start, a End b"),
        ("/start > /a > /end\n/start > /end\n", {}, "/start /a /end, /start /end"),
        ("home > a > thanks\nhome > thanks\n" * 2, {}, "home a thanks, home thanks, " * 2),
        ("/p/1 > /p/2 > /q\n/p\n", {"group": "/p/*"}, "/p/* /p/* /q, /p"),
        ("/p/1?x=1 > /q\n", {"group": ["/p/?", "/*"], "strip_query": True}, "/p/? /*"),
        # A step in each cell
        ("a,b,NA\nb,,\n", {"layout": "wide"}, "a b, b"),
        ("a,NA,b\nb,NA,NA\n", {"layout": "wide"}, "a NA b, b"),
        ("a;b;u1\nb;;u2\n", {"layout": "wide", "session": 3}, "a b, b"),
        ("who,one,two\n1,a,b\n2,b,\n", {"layout": "wide", "session": "who"}, "a b, b"),
        ("id,one,two\n1,a,b\n2,b,\n", {"layout": "wide", "session": 1}, "a b, b"),
        (",0,1\n0,a,b\n1,b,\n", {"layout": "wide"}, "a b, b"),
        ("entry,step2,step3,land\na,b,a,UK\nb,a,,US\n", {"layout": "wide"}, "a b a, b a"),
        ('path\n"a,b"\n"b"\n', {}, "a b, b"),
        ("p1,p2\np2,p1,p3\n", {}, "p1 p2, p2 p1 p3"),
    ],
)
def test_the_right_visits_are_read(log, given, options, right):
    assert spelled(read_log(log(given), **options)) == right.rstrip(", ")


SIX = "home news news, home, news shop, shop home news, home shop, news"


@pytest.mark.parametrize(
    ("name", "naming", "options"),
    [
        ("kinds_of_event.csv", "--where event_type=view", {"where": "event_type=view"}),
        ("flagged_rows.csv", "'exclude_hit'", {"where": "exclude_hit!=1"}),
        ("id_for_each_view.csv", "--page url", {"page": "url"}),
        ("two_hosts.csv", "--page hostname --page pathname", {"page": ["hostname", "pathname"]}),
        ("returning_visitors.csv", "--gap 30m", {"gap": "30m"}),
        ("markers.csv", "'Start'", {"ignore": "Start", "exit": ["Null", "Conversion"]}),
        ("id_in_first_cell.csv", "--layout wide --session 1", {"layout": "wide", "session": 1}),
        ("wide.csv", "--layout wide", {"layout": "wide", "session": "id"}),
        ("other_separator.csv", "--separator '^'", {"separator": "^"}),
        ("blank_sessions.csv", "'distinct_id'", {"session": "distinct_id", "gap": "30m"}),
        ("unknown_names.csv", "--session", {"session": "ref", "time": "seen", "page": 3}),
        ("resent.jsonl", None, {"repeats": "drop"}),
    ],
)
def test_an_export_is_refused_and_the_first_answer_is_right(name, naming, options):
    path = CASES / f"log_{name}"
    message, offered = refusal(path) if naming else ("", [{}])
    assert (naming or "") in message
    visits = read_log(path, **options)
    assert sorted(re.sub(r"\S*/", "", spelled(visits)).split(", ")) == sorted(SIX.split(", "))
    assert len(visits.labels) == (6 if "hosts" in name else 3)
    assert read_log(path, **offered[0]).digest == visits.digest


def refusal(log, **options):
    """A refusal's message, and the keywords that it offers for each reading."""
    with pytest.raises(FastwalkError) as caught:
        read_log(log, **options)
    offered = re.findall(r"(?m)^    (.*)  # --", str(caught.value))
    return str(caught.value), [eval(f"dict({keywords})") for keywords in offered]


def with_columns(**columns):
    """Two visits, `a b b` and `b a`, with these columns beside them."""
    table = {"session": "x x x y y", "time": " ".join(f"170000000{n}" for n in range(5))}
    cells = {
        name: text.split(" ") for name, text in (table | {"page": "a b b b a"} | columns).items()
    }
    return pd.DataFrame(cells).to_csv(index=False)


ALL, ONCE = "a b b, b a", "a b, b a"


@pytest.mark.parametrize(
    "columns",
    [
        {"country": "UK UK UK US US", "device": "phone phone phone desk desk"},
        {"country": "UK UK FR US US", "device_type": "phone phone desk desk desk"},
        {"referrer": "https://g.example /a /b  /b", "referrer_type": "search in in direct in"},
        {"came_from": "/z /a /b /z /b", "utm_source": "g.com g.com g.com b.com b.com"},
        {"traffic": "g.com g.com g.com b.com b.com", "landing_page": "/a /a /a /b /b"},
        {"event_type": "view view view view view", "is_bot": "0 0 0 0 0", "host": "h h h h h"},
        {"event_id": "1 2 3 4 5", "id": "9 8 7 6 5", "request_id": "q w e r t"},
        {"user_id": "anon7 u u v v", "logged_in": "false true true true true"},
        {"page_type": "home news news news home", "page_title": "A B B2 B A"},
        {"ab_test": "0 0 0 1 1", "test_group": "A A A B B", "is_mobile": "1 1 1 0 0"},
        {"load_ms": "40 7 9 3 8", "revenue": "0 0 5 0 0", "scroll_depth": "10 90 20 5 70"},
        {"user_agent": "Firefox Firefox Firefox Safari Safari", "ip": "1.1 1.1 1.2 2.2 2.2"},
        {"product_id": " 7 7 7 ", "dimension1": "p p p q q", "dimension2": "r r r s s"},
        {"host": "h i i i h", "status": "new new new old old"},
        {"published_at": " ".join(f"202{n}-01-01T10:00" for n in (1, 0, 0, 0, 1))},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_columns_that_cannot_change_the_answer_need_no_option(write, columns):
    assert spelled(read_log(write(with_columns(**columns)))) == ALL


@pytest.mark.parametrize(
    ("given", "cause", "readings"),
    [
        # Columns left over
        (with_columns(hitType="PAGE PAGE EVENT PAGE PAGE"), "'hitType'", [ONCE, ALL]),
        (with_columns(what="pageview pageview ping pageview pageview"), "'what'", [ONCE, ALL]),
        (with_columns(event_name="  signup  "), "'event_name'", [ONCE, "b", ALL]),
        (with_columns(type="1 1 2 1 1"), "'type'", [ONCE, "b", ALL]),
        (with_columns(Art="Aufruf Aufruf Klick Aufruf Aufruf"), "'Art'", [ONCE, "b", ALL]),
        (with_columns(kind="nav tap nav nav nav"), "'kind'", [ONCE, "b", ALL]),
        (with_columns(status="200 200 404 200 200"), "'404' in 1 row", [ONCE, ALL]),
        (with_columns(isBot="False False False True True"), "'isBot'", ["a b b", ALL]),
        (with_columns(is_human="y y y n n"), "'is_human'", ["a b b", ALL]),
        (with_columns(bot_name="   Yeti Yeti"), "'Yeti'", ["a b b", ALL]),
        (with_columns(user_agent="Edge Edge Edge bingbot/2 bingbot/2"), "bingbot", ["a b b", ALL]),
        (with_columns(traffic_type="   internal internal"), "'internal'", ["a b b", ALL]),
        (with_columns(traffic_type="human human human bot bot"), "'bot'", ["a b b", ALL]),
        (with_columns(is_test="   x x"), "'is_test'", ["a b b", ALL]),
        (with_columns(page_event="0 0 10 0 0"), "'page_event'", [ONCE, "b", ALL]),
        (with_columns(server="x.com x.com x.com x.de x.de"), "'server'", [None, ALL]),
        (with_columns(id="k l l m n"), "'id' of another", [ONCE, ALL]),
        ("<s> > a > b\n<s> > b\n<s> > a\n", "'<s>'", ["a b, b, a", None]),
        ("S > a > E\nS > b > E\nS > a > E\n", "'S'", ["a, b, a", None]),
        ("1,2,3\na,b,a\na,,\nb,a,\n", "line 1", ["a b a, a, b a", None]),
        (with_columns(site_id="1 1 1 2 2"), "'site_id'", ["1a 1b 1b, 2b 2a", ALL]),
        (with_columns(on="p.x.io p.x.io p.x.io p.x.io q.x.io"), "'on'", [None, ALL]),
        (with_columns(hits="1 3 1 1 1"), "--value hits", [ALL, ALL]),
        (with_columns(insert_id="k l l m n"), "'insert_id' of another", [ONCE, ALL]),
        ("start_and_complete.csv", "'start'", ["check pay, check"] * 2 + [None]),
        (
            f"case,activity,time,phase\n1,a,{T}1,go\n1,a,{T}2,done\n1,b,{T}3,go\n1,b,{T}4,done\n",
            "--where phase=go",
            ["a b", "a b", "a a b b"],
        ),
        ("path,count,is_bot\na > b,1,0\nb > b,9,1\n", "'is_bot'", ["a b", "a b, b b"]),
        # Which column it is
        ("visit_and_session.csv", "'v1'", ["/home /price, /blog, /home", None]),
        (with_columns(url="/a /b /c /b /a"), "'url'", [ALL, "/a /b /c, /b /a"]),
        (
            with_columns(server_time=" ".join(f"170000000{n}" for n in "12398")),
            "--time",
            [ALL, "a b b, a b"],
        ),
        (f"user,time,seen,page\nu,40,{T}1,a\nu,7,{T}2,b\n", "'seen'", ["a b", "b a"]),
        ("session,page,pos\nx,b,2\nx,a,1\n", "'pos'", ["a b", "b a"]),
        (f"user,time,event,part\nu,{T}1,Open,a\nu,{T}2,Tap,b\n", "'part'", ["Open Tap", None]),
        (f"user,time,here,there\nu,{T}1,/a,/x\nu,{T}2,/b,/y\n", "'there'", ["/a /b", "/x /y"]),
        (f"who,time,path\nu,{T}1,/a\nu,{T}2,/b\n", "--session who", ["/a /b"]),
        (f"user,time,path\nu,{T}1,a b c\nu,{T}2,a\n", "--path path", ["a b c, a", "a b c a"]),
        (with_columns(page="101 102 103 104 105"), "a page for each row", [None]),
        (with_columns(page="a?1 b?2 b?3 b?4 a?5"), "a page for each row", [ALL, None]),
        ("comment_as_header.tsv", "--path 3", ["Oak Tree Leaf, Oak Acorn, Leaf Tree", *[None] * 3]),
        (f"# session,time,page\nx,{T}2,b\nx,{T}1,a\n", "--session 1", ["a b", None, "a b"]),
        ("u0;a\tb\nu1;b\nu2;b\ta\tb\n", "--path 2", ["a b, b, b a b", None]),
        (
            "a;b,238\nb;a;a,7\na,36\nb;a,9\n",
            "--path 1 --count 2",
            ["a b, b a a, a, b a", *[None] * 3],
        ),
        ("p1 p2 56\np2 7\np1 p1 31\n", "an id or a count", [None]),
        ("a > b,3\na,1\n", "--path 1 --count 2", ["a b, a", None, "a b, a", "a b, a"]),
        ("wide_export.csv", "each step", ["https://s.example/home https://s.example/price, ..."]),
        # Sessions
        ("session_minus_one.csv", "'-1' in 4 rows", [None, "/home /price"]),
        *(
            (with_columns(session=f"k7 k7 k7 {none} {none}"), "no session", ["a b b"])
            for none in ("", "0", "-1.0", "-999", "<NA>", "Null", "[unknown]", "NO_SESSION")
        ),
        (with_columns(page="a b  b a"), "line 4: this event has no page", [ONCE]),
        (with_columns(time="1 2  4 5"), "line 4: this event has no time", [ONCE]),
        (with_columns(session="1 1 1 1 1", user="u u u v v"), "share", [ALL, "a b b b a"]),
        (with_columns(session="k k k k k", user="u u v w w"), "share", ["a b, b, b a", None]),
        (
            f"user,visit_no,time,page\nu,1,{T}1,a\nu,2,{T}2,b\nu,2,{T}3,a\n",
            "--session user --session visit_no",
            ["a, b a", "a b a"],
        ),
        ("ip,time,url\nu,1700000000,/a\nu,1700009000,/b\n", "2.5 hours", ["/a, /b", "/a /b", None]),
        (with_columns(time="1 2 2 4 5"), "line 4: this row has the session", [ONCE, ALL]),
        (with_columns(time="1 2 2 4 5", id="1 2 3 4 5"), "--repeats", [ONCE, ALL]),
        ("session,time,page\nx,23:59,a\nx,00:01,b\n", "midnight", ["a b", "b a"]),
        # Labels
        (with_columns(page="a b NULL b a"), "'NULL'", [ONCE, "a b NULL, b a"]),
        (with_columns(page="/a /b /c.js?v=2 /b /a"), "scripts", ["/a /b, /b /a", None]),
        (with_columns(page="a b b b a?gclid=7"), "campaign's tag", [ALL, "a b b, b a?gclid=7"]),
        (with_columns(page="a b path_end b path_end"), "'path_end'", ["a b, b", None]),
        ("(start) > a > (null)\n(start) > b\n", "'(start)'", ["a, b", "(start) a (null), ..."]),
        ("Start > a > Sale\nStart > b > Sale\nStart > a > Sale\n", "'Sale'", ["a, b, a", None]),
        ("<in> a b\n<in> b\n<in> a\n", "'<in>'", ["a b, b, a", None]),
        ("1 -1 2 -1\n2 -1\n", "'-1'", [None, "1 -1 2 -1, 2 -1"]),
        ("a,b,NA\nb,NA,NA\n", "'NA'", ["a b, b", "a b NA, b NA NA"]),
        # Lines
        ("Weekly report\na > b\na\n", "line 1", ["a b, a", "Weekly report, a b, a"]),
        ("Entry,Second,Third\n/a,/b,/c\n/a,/b,\n/b,,\n", "line 1", ["/a /b /c, /a /b, /b", None]),
        ("u1,a,b\nu2,a\nu1,b,a\n", "an id", ["a b, a, b a", "u1 a b, u2 a, u1 b a"]),
        ("ann,a,b\nbob,a\ncy,b,a\nann,b\n", "an id", ["a b, a, b a, b", None]),
        ("a,b,4\na,1\nb,a,b,2\n", "an id or a count", ["a b 4, a 1, b a b 2"]),
        ("id,one,two\n1,a,b\n2,b,a\n", "--layout wide", ["a b, b a", None]),
        ("path,count\na-b,1\nb,1\n", "--separator -", ["a b, b", "a-b, b"]),
        ("path,visits\nContact us,3\nHome,9\n", "could be one page", [None] * 2),
        ("My home~News\nNews~My home\n", "'~' is in 2", ["My home News, News My home", None]),
        ("a > b>c\nb > c\n", "'>' is in", ["a b c, b c", "a b>c, b c"]),
        ("log_totals.csv", "second view", ["/home, /news, /shop, /about"]),
    ],
)
def test_a_doubt_is_refused_with_options_for_each_reading(log, given, cause, readings):
    """A reading is its visits, their start and "...", or None for any."""
    message, offered = refusal(log(given))
    assert cause in message
    assert len(offered) == len(readings), message
    for options, right in zip(offered, readings, strict=True):
        if right is not None:
            found = spelled(read_log(log(given), **options))
            assert found.startswith(right[:-3]) if right.endswith("...") else found == right


def test_every_doubt_is_listed_at_once_with_commands_that_work(write, tmp_path):
    log = write(
        "visitor,time,page,kind,robot\n"
        "u,1700000000,a,view,0\nu,1700000000,a,view,0\nu,1700000009,a,scroll,0\n"
        "u,1700000020,b,view,0\nu,1700090000,b,view,0\nz,1700000000,c,view,1\n",
        "it's a log.csv",
    )
    message = fastwalk("fit", log, "-o", tmp_path / "graph.csv", "--overwrite", fails=True).stderr
    assert "raises 4 doubts" in message
    commands = [shlex.split(line) for line in message.splitlines() if line.startswith("    ")]
    assert len(commands) == 8 and {command[0] for command in commands} == {"fastwalk"}
    reports = [fastwalk(*command[1:]).stderr for command in commands]
    assert "Visit 1: a > b\nVisit 2: b\n" in reports[0]
    assert len(set(reports)) == 5  # the first answers together, and each other one


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("log_rounded_ids.csv", r"rounded session ids such as 9.01e\+17"),
        (with_columns(session="1,2E+15 1,2E+15 7 7 7"), "rounded"),
        (with_columns(session=" ".join(f"91234567890123{n}000" for n in "11233")), "rounded"),
        ("page,sessions,users\n/a,40,31\n/b,7,6\n", "report of totals"),
        ("date,url,views\n2024-03-01,/a,40\n2024-03-02,/a,7\n", "report of totals"),
        ("access.log", "web server's log"),
        ("#Fields: date time method uri\n2024-03-01 08:00:00 GET /a\n", "web server's log"),
        (f"[{T}1] u1 opened the shop\n[{T}2] u1 left\n", "looks like a table"),
        ("../../graphs/cases/networkx_default.edgelist", "graph file"),
        ("../../graphs/cases/undirected_comment.txt", "graph file"),
        ("../../graphs/cases/undirected_type.csv", "graph file"),
    ],
)
def test_what_holds_no_visits_is_refused(log, given, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_log(log(given))


def test_a_session_that_holds_much_of_the_log_is_a_doubt(write):
    rows = [f"{'n/k' if row % 2 else row},{1_700_000_000 + row},{row % 3}\n" for row in range(200)]
    message, offered = refusal(log := write("session,time,page\n" + "".join(rows)))
    assert "one visit has 100 of the 200 views" in message
    assert [len(read_log(log, **options).page) for options in offered] == [100, 200]


@pytest.mark.parametrize("last", ["scroll,0", "page_view,1"])
def test_a_column_that_varies_only_late_in_the_file_is_a_doubt(write, last):
    views = "".join(f"s{n // 2},{1_700_000_000 + n},a,page_view,0\n" for n in range(21_000))
    log = write(f"session,time,page,event_name,is_bot\n{views}s1,1700000009,a,{last}\n")
    assert len(read_log(log, **refusal(log)[1][0]).page) == 21_000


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
    with pd.ExcelWriter(book := tmp_path / "sheets.xlsx") as sheets:
        frame.to_excel(sheets, sheet_name="March", index=False)
        frame.to_excel(sheets, sheet_name="April", index=False)
    with pytest.raises(FastwalkError, match="'March', in 'April' or in both"):
        read_log(book)
    with pytest.raises(FastwalkError, match="as a workbook"):
        read_log(write(b"PK\x03\x04 and no more"))
