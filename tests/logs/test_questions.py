"""The options that choose rows, dates and pages, and what a visit earns."""

import datetime
import json

import pandas as pd
import pytest

from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.graphs.files import read_graph
from fastwalk.logs.ranking import rank
from fastwalk.logs.reading import fit, read_log
from fastwalk.runner.sweeps import read_sweep
from tests.logs.support import fastwalk, spelled, value_of

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

LOG = """user,n,time,page,device,paid,revenue
u,1,2024-03-01 23:59:00,/a?x=1,phone,true,
u,1,2024-03-02 00:01:00,/ping,phone,true,0
u,1,2024-03-02 00:02:00,/b,phone,true,12.5
u,2,2024-03-02 18:00:00,/b,desk,false,NULL
v,1,2024-03-03 09:00:00,/a?x=2,tablet,true,3
"""
KEY = {"session": ["user", "n"]}
PATHS = "date,path,count,revenue\n2024-03-01,a > x > b,4,10\n2024-03-02,a > END,1,6\n"


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({}, "/a?x=1 /ping /b, /b, /a?x=2"),
        ({"where": "Device=desk"}, "/b"),
        ({"where": ["device=desk", "device=tablet"]}, "/b, /a?x=2"),
        ({"where": {"device": ["desk", "tablet"], "paid": True}}, "/a?x=2"),
        ({"where": "page=/a?x=2"}, "/a?x=2"),
        ({"where": ["device!=phone", "device!="]}, "/b, /a?x=2"),
        ({"where": ["paid!=FALSE", "n=1.0"]}, "/a?x=1 /ping /b, /a?x=2"),
        ({"where": "revenue="}, "/a?x=1"),
        ({"since": "2024-03-02"}, "/b, /a?x=2"),
        ({"until": datetime.date(2024, 3, 1)}, "/a?x=1 /ping /b"),
        ({"since": "2024-03-02", "until": "2024-03-02"}, "/b"),
        ({"since": "2024-03-02T19:30+01:00"}, "/a?x=2"),
        ({"ignore": "/ping", "strip_query": True}, "/a /b, /b, /a"),
        ({"ignore": ["/a", "/ping"], "strip_query": True}, "/b, /b"),
    ],
)
def test_events_are_chosen(write, options, right):
    for log in write(LOG), pd.read_csv(write(LOG), parse_dates=["time"]):
        if options != {"where": "revenue="} or not isinstance(log, pd.DataFrame):
            assert spelled(read_log(log, **KEY, **options)) == right


def test_an_ignored_page_is_as_if_its_rows_were_deleted(write):
    deleted = "".join(line for line in LOG.splitlines(True) if "/ping" not in line)
    right = read_log(write(deleted), reward="seconds", **KEY).digest
    assert read_log(write(LOG), reward="seconds", ignore="/ping", **KEY).digest == right


def test_a_view_earns_its_value(write):
    log = write(LOG)
    assert read_log(log, value="revenue", **KEY).length.tolist() == [0, 0, 12.5, 0, 3]
    assert read_log(log, value="revenue", exit="/b", **KEY).length.tolist() == [0, 12.5, 3]
    assert rank(log, value="revenue", **KEY).unit == "revenue"
    with pytest.warns(FastwalkWarning, match="12.50 of 'revenue'"):
        read_log(log, value="revenue", ignore="/b", **KEY)
    with pytest.raises(FastwalkError, match="same on every row"):
        read_log(log, value="paid", **KEY)
    assert read_log(log, value="paid", reward="views", **KEY).total.tolist() == [3, 0, 1]
    priced = write('user,step,page,sale\nu,1,a,"$1,200.50"\nu,2,b,$3\n')
    assert read_log(priced, value="sale").length.tolist() == [1200.5, 3]


def test_a_path_earns_its_share_at_the_exit(write):
    log = write(PATHS)
    visits = read_log(log, value="revenue", exit="END", ignore="x")
    assert (spelled(visits), visits.length.tolist()) == ("a b, a", [0, 2.5, 6])
    assert value_of(visits.graph)["a"] == pytest.approx(16 / 5)
    assert spelled(read_log(log, until="2024-03-01", exit="END")) == "a x b"
    assert spelled(read_log(write("a?1 > x > b\nx\n"), ignore="x", strip_query=True)) == "a b"


def test_dates_may_stand_beside_a_relative_time(write):
    log = write(
        "session,timeframe,day,page\nx,9,2024-03-01,b\nx,1,2024-03-01,a\ny,1,2024-03-02,c\n"
    )
    assert spelled(read_log(log, until="2024-03-01")) == "a b"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (LOG, {"where": "device"}, "COLUMN=VALUE"),
        (LOG, {"where": "device>=desk"}, "COLUMN=VALUE"),
        (LOG, {"where": "device!=dsek"}, "Did you mean 'desk'"),
        (LOG.replace("tablet", "Phone"), {"where": "device=phone"}, "--where device=Phone"),
        (
            "user,step,born,page\nu,1,2001-01-01,a\nu,2,2001-01-01,b\n",
            {"since": "2000-01-01"},
            "--time",
        ),
        (LOG, {"where": "devise=desk"}, "Did you mean 'device'"),
        (LOG, {"where": "device=Desk"}, "Did you mean 'desk'"),
        (LOG, {"where": ["device=desk", "user=v"]}, "no visits.*Kept 0 of 5"),
        (LOG, {"since": "01/03/2024"}, "2024-03-31"),
        (LOG, {"since": "2024-03-02", "until": "2024-03-01"}, "later than"),
        (LOG, {"since": "2025-01-01"}, "no visits.*from 2024-03-01"),
        (LOG, {"ignore": "/pong"}, "Did you mean '/ping'"),
        (LOG, {"value": "device"}, "line 2.*'phone'"),
        (LOG, {"value": "revenue", "reward": "seconds"}, "Give one"),
        (LOG.replace(",3\n", ",-3\n"), {"value": "revenue", "where": "user=v"}, "line 6.*refund"),
        (LOG.replace("12.5", "$1").replace(",3\n", ",€3\n"), {"value": "revenue"}, "line 6"),
        ("user,step,page,sale\nu,1,a,1.200 €\n", {"value": "sale"}, "decimals or thousands"),
        (LOG, {"until": "1970-01-01T00:00"}, "no visits"),
        (LOG, {"gap": "1.2.3h"}, "with its unit"),
        ("user,step,page\nu,1,a\n", {"since": "2024-01-01"}, "need dates"),
        ("user,time,page\nu,01/02/2024,a\n", {"since": "2024-01-15"}, "--dates"),
        ("a > b\n", {"where": "a=b"}, "--where can't apply"),
        ("other-empty\tA\texternal\t9\n", {"value": "n"}, "--value can't apply"),
    ],
)
def test_mistakes_name_their_cause(write, content, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        fit(write(content), **options)


@pytest.mark.parametrize(
    ("content", "options", "doubt"),
    [
        (LOG, {"where": "device=phone", "ignore": "/pnig"}, "'/pnig', which is in no row"),
        (PATHS.replace(",4,", ",0,"), {"value": "revenue", "exit": "END"}, "10.00 of 'revenue'"),
    ],
)
def test_an_answer_that_may_miss_the_question_has_a_warning(write, content, options, doubt):
    with pytest.warns(FastwalkWarning, match=doubt):
        read_log(write(content), **options)


def test_every_command_asks_the_same_question(write, tmp_path):
    log = write(LOG)
    asked = (
        *("--session", "user", "--session", "n", "--where", "paid=true", "--until", "2024-03-03"),
        *("--ignore", "/ping", "--strip-query", "--value", "revenue"),
    )
    ranked = json.loads(fastwalk("rank", log, *asked, "--min-visits", 1, "--format", "json").stdout)
    assert (ranked["best"], ranked["pages"][0]["observed"]) == ("/a", 7.75)
    fastwalk("fit", log, *asked, "-o", tmp_path / "graph.csv")
    assert value_of(read_graph(tmp_path / "graph.csv"))["/a"] == 7.75
    replay = fastwalk("replay", log, *asked, "--min-visits", 1, "-p", "greedy", "-T", 5, "-n", 2)
    assert "'/a', whose visits average 7.75" in replay.stderr


def test_a_sweep_takes_the_options_as_keys(write):
    write(LOG, "log.csv")
    sweep = """policies = ["greedy"]
    [[logs]]
    name = "log.csv"
    session = [["user", "n"]]
    where = ["device=phone", "device=desk"]
    ignore = ["/ping"]
    since = [2024-03-01, 2024-03-02]
    strip-query = true
    min_visits = 1"""
    jobs = read_sweep(write(sweep, "sweep.toml"))[0]
    assert [spelled(job.experiment.replay.origin) for job in jobs] == ["/a /b, /b", "/b"]
