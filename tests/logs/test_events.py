import io
import itertools
import random
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pytest

from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.logs.reading import fit, read_log
from tests.logs.support import SAVINGS, value_of

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

HEADER = "session,time,page\n"
TIMES = [datetime(2024, 1, 31, 23, 59), datetime(2024, 2, 1, 0, 1), datetime(2024, 2, 1, 13, 0)]
DWELL = [120, 46_740, 0]


def one_visit(times):
    """Pages a, b and c at these times, last first."""
    rows = [f'x,"{time}",{page}\n' for time, page in zip(times, "abc", strict=False)]
    return HEADER + "".join(reversed(rows))


def spelled_out(visits):
    views = [
        (visits.labels[page], length)
        for page, length in zip(visits.page, visits.length, strict=True)
    ]
    return [views[start:end] for start, end in itertools.pairwise(visits.start)]


@pytest.mark.parametrize("saving", SAVINGS)
def test_however_saved(write, saving):
    clean = "Session ID,time,page\nx,1700000060.5,é\ny,1700000001,a\nx,1700000000,a\n"
    visits = read_log(write(SAVINGS[saving](clean)), reward="seconds")
    assert spelled_out(visits) == [[("a", 60.5), ("é", 0)], [("a", 0)]]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M+0100", "%Y/%m/%d %H:%M"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M:%S"),
        *("%d %b %Y %H:%M", "%B %d, %Y %I:%M %p", "%d/%b/%Y:%H:%M:%S +0000", "%Y%m%d%H%M%S"),
        *("%Y%m%dT%H%M%SZ", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S UTC"),
        "%Y-%m-%d %H:%M:%S,%f",
    ],
)
def test_date_spellings(write, spelling):
    path = write(one_visit([time.strftime(spelling) for time in TIMES]))
    assert read_log(path, reward="seconds").length.tolist() == DWELL


@pytest.mark.parametrize(
    ("times", "options", "dwell"),
    [
        *(([(1_700_000_000 + s) * 10**k for s in (0, 7)], {}, [7, 0]) for k in (0, 3, 6, 9)),
        ([9, 1009], {"time_unit": "ms"}, [1, 0]),
        ([45_000.25, 45_000.5], {"time_unit": "days"}, [21_600, 0]),
        (["2024-03-31T01:59:00+01:00", "2024-03-31T03:01:00+02:00"], {}, [120, 0]),
        (["2024-01-01", "2024-01-01T00:01", "2024-01-01 00:01:00.5"], {}, [60, 0.5, 0]),
        (["01/02/2024", "02/02/2024"], {"dates": "day-first"}, [86_400, 0]),
        (["01/02/2024", "02/02/2024"], {"dates": "month-first"}, [31 * 86_400, 0]),
        (["01.02.2024", "02.02.2024"], {}, [86_400, 0]),
        (["31/12/23", "01/01/24"], {}, [86_400, 0]),
        (["24/01/13", "24/01/14"], {"dates": "day-first"}, [365 * 86_400, 0]),
        (["01.02.2024", "02.02.2024"], {"dates": "month-first"}, [31 * 86_400, 0]),
        (["01/02/2024 9:00", "01/02/2024 10:00"], {}, [3600, 0]),
        (["9:59", "10:00:30"], {}, [90, 0]),
        ([0, 4, 10], {"time_unit": "s", "last_view": "mean"}, [4, 6, 5]),
        ([0, 4], {"time_unit": "s", "last_view": "2.5"}, [4, 2.5]),
        ([0, 4, 10], {"time_unit": "s", "exit": "c"}, [4, 6]),
    ],
)
def test_dwell_times(write, times, options, dwell):
    assert read_log(write(one_visit(times)), reward="seconds", **options).length.tolist() == dwell


@pytest.mark.parametrize(
    ("names", "day"),
    [
        ("date,time", "2024-01-0{}"),
        ("date,time", "2024010{}"),
        ("date,time", "2024-01-0{} 00:00:00"),
        ("date,hour", "2024-01-0{}"),
        ("Datum,Uhrzeit", "0{}.01.2024"),
    ],
)
def test_a_clock_takes_its_day_from_the_date_column(write, names, day):
    path = write(f"user,{names},url\nx,{day.format(2)},00:01,b\nx,{day.format(1)},23:59,a\n")
    visits = read_log(path, reward="seconds")
    assert spelled_out(visits) == [[("a", 120), ("b", 0)]]
    assert "Times are dates, from 2024-01-01 23:59 to 2024-01-02 00:01." in visits.report


def test_file_order_decides_ties(write):
    assert value_of(fit(write(HEADER + "x,5,b\nx,5,a\n"))) == {"b": 2, "a": 1}


@pytest.mark.parametrize("other", ["/a/", "/A"])
def test_addresses_that_look_alike_stay_apart_with_a_warning(write, other):
    with pytest.warns(FastwalkWarning, match="look alike"):
        assert len(read_log(write(HEADER + f"x,1,/a\nx,2,{other}\n")).labels) == 2


def test_joined_files_repeat_their_header(write):
    path = write(HEADER + "x,1,a\nx,2,b\n\ufeff" + HEADER + "y,1,a\n")
    assert value_of(fit(path)) == {"a": 1.5, "b": 1}


def test_long_pauses_are_pointed_out(write):
    assert "Sessions hold 1 pause of over 30" in " ".join(read_log(write(one_visit(TIMES))).report)


def test_an_idle_gap_splits_visits(write):
    path = write(HEADER + "x,0,a\nx,60,b\nx,14460,a\n")
    visits = read_log(path, gap="30m", time_unit="s")
    assert (len(visits.weight), value_of(visits.graph)["a"]) == (2, 1.5)
    assert len(read_log(path).weight) == len(read_log(path, gap="4h", time_unit="s").weight) == 1


def test_a_shuffled_log_agrees_with_plain_python(write):
    rng = random.Random(0)
    events = [(f"u{rng.randrange(80)}", rng.randrange(300), rng.choice("abcd")) for _ in range(999)]
    right = []
    for user in dict.fromkeys(user for user, _, _ in events):
        own = sorted((event for event in events if event[0] == user), key=lambda event: event[1])
        right.append([])
        for (_, time, page), following in itertools.zip_longest(own, own[1:]):
            idle = following is not None and following[1] - time > 30
            right[-1].append((page, 0 if idle or following is None else following[1] - time))
            right += [[]] if idle else []
    path = write(HEADER + "".join(f"{user},{time},{page}\n" for user, time, page in events))
    visits = read_log(
        path, gap=timedelta(seconds=30), reward="seconds", time_unit="s", repeats="keep"
    )
    assert spelled_out(visits) == right


def test_frames_and_parquet_agree_with_csv(write, tmp_path):
    text = HEADER + "".join(f"7,{time},{page}\n" for time, page in zip(TIMES, "312", strict=True))
    right = read_log(write(text), reward="seconds").digest
    frame = pl.read_csv(text.encode(), try_parse_dates=True)
    frame.write_parquet(tmp_path / "log[1].pq")
    plain = pd.read_csv(io.StringIO(text))
    typed = plain.assign(
        time=pd.to_datetime(plain["time"]).dt.tz_localize("Europe/Paris"),
        page=plain["page"].astype(float),
        session=plain["session"].astype("category"),
    )
    for log in frame, frame.lazy(), tmp_path / "log[1].pq", plain, typed, typed.set_index("time"):
        assert read_log(log, reward="seconds").digest == right


@pytest.mark.parametrize("kind", ["timestamp[ns, tz=Europe/Paris]", "timestamp[s]", "date32"])
def test_frames_backed_by_pyarrow(kind):
    days = pd.Series(pd.to_datetime(["2024-01-03", "2024-01-01"]))
    days = days.dt.tz_localize("Europe/Paris") if "tz" in kind else days
    frame = pd.DataFrame({"session": [7, 7], "page": ["b", "a"]})
    frame = frame.convert_dtypes(dtype_backend="pyarrow")
    visits = read_log(frame.assign(time=days.astype(f"{kind}[pyarrow]")), reward="seconds")
    assert spelled_out(visits) == [[("a", 2 * 86_400), ("b", 0)]]


def test_the_report_says_what_was_reordered_and_dropped(write):
    path = write("Title\n" + HEADER + "x,2,b\n\nx,1,a\nNA,1,a\n,1,a\ny,,a\ny,1,\ny,3,a\n")
    report = read_log(path, where=["session!=NA", "session!=", "time!=", "page!="]).report
    assert report == (
        "Skipped 1 line above the table.",
        "Skipped 1 row with no data.",
        "Kept 3 of 7 rows by their 'session' and 'time' and 'page'.",
        "Read 3 events: session 'session', page 'page', time 'time'.",
        "Sorted 1 of 2 sessions into time order.",
        "Kept 2 visits, with 3 views of 2 pages: 1.50 views a visit.",
        "Visit 1: a > b",
        "Visit 2: a",
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("who,at,what\nx,2,b\nx,1,a\n", {"session": "who", "time": "AT", "page": "what"}),
        ("session,time,page\nx,2,b\nx,1,a\n", {"session": ["session", 1]}),
        ("user_id,session_id,path,ts\n1,x,b,2\n2,x,a,1\n", {}),
        ("user_id,user_session,time,page\n1,x,2,b\n2,x,1,a\n", {}),
        ("visitor,seen,url\nx,2024-01-02,b\nx,2024-01-01,a\n", {"gap": "none"}),
        ("session:time:page\nx:2:b\nx:1:a\n", {"separator": ":"}),
    ],
)
def test_columns_are_found(write, content, options):
    assert value_of(fit(write(content), **options)) == {"a": 2, "b": 1}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (one_visit(["01/02/2024", "03/05/2024"]), {}, "day-first or month-first"),
        (one_visit(["24/01/13", "24/01/14"]), {}, "'24/01/14'.*start with the year"),
        (one_visit(["24.01.31", "24.02.13"]), {}, "start with the year"),
        (one_visit([1_700_000_000, 1_700_000_007_000]), {}, "line .*another unit"),
        (one_visit(["2024-01-01 10:00Z", "2024-01-01 11:00"]), {}, "time zone"),
        (one_visit(["2024-02-30", "2024-02-01"]), {}, "line 3.*'2024-02-30'"),
        (one_visit(["soon", "5"]), {}, "line 3.*'soon'"),
        (one_visit([10_000, 10_060]), {"reward": "seconds"}, "--time-unit s\n"),
        (one_visit([45_000.25, 45_000.5]), {"gap": "1h"}, "--time-unit days"),
        ("user,visitor,time,page\nx,y,1,a\nx,z,2,a\n", {}, "--session COLUMN"),
        ("time,page\n1,a\n", {}, "--session COLUMN"),
        ("session,page\nx,a\n", {"gap": "1h"}, "--time COLUMN"),
        (HEADER, {}, "no visits"),
        (HEADER + "1.23457E+15,1,a\n", {}, "rounded session ids"),
        ('{"session": "x", "time": 1, "page": "a"}\n{"ses', {}, "can't read"),
        ("<?xml version='1.0'?>\n<log/>", {}, "XML"),
        (one_visit([1]), {"page": "pgae"}, "Did you mean 'page'"),
        (one_visit([1]), {"page": "session"}, "different columns"),
        (one_visit([1]), {"gap": "30"}, "with its unit"),
        (one_visit([1]), {"last_view": 5}, "--reward seconds"),
    ],
)
def test_mistakes_name_their_cause(write, content, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_log(write(content), **options)


def test_milliseconds_do_not_pass_for_seconds(write):
    path = write(HEADER + "".join(f"x,{40_000 * step},a\n" for step in range(40)))
    with pytest.raises(FastwalkError, match="--time-unit ms"):
        read_log(path, gap="30m")
    assert len(read_log(path, gap="30m", time_unit="ms").weight) == 1


def test_what_is_no_log_is_refused(write, tmp_path):
    for log in 5, write("not Parquet", "log.parquet"), tmp_path / "absent.csv":
        with pytest.raises(FastwalkError, match=r"DataFrame|can't read"):
            read_log(log)


def test_other_queries_than_a_campaigns_are_pages(write):
    assert len(read_log(write(HEADER + "x,1,/a\nx,2,/a?id=7\n")).labels) == 2


def test_an_ambiguous_date_in_its_own_column_is_quoted(write):
    log = "session,date,time,page\nx,03/04/2024,23:59,a\nx,03/05/2024,00:01,b\n"
    with pytest.raises(FastwalkError, match=r"(?s)'03/04/2024 23:59'.*--dates"):
        read_log(write(log))
