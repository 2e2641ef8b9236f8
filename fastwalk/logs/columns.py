"""The usual names of a log's columns, as `tables.cells.key` spells them.

Each role has tiers: a name in an earlier tier wins, and two in the same tier need the user's word.
"""

from fastwalk.errors import FastwalkError
from fastwalk.tables.table import Table


def _ids(*words: str) -> set[str]:
    return {word + end for word in words for end in ("", "id", "key")}


def _tiers(*tiers: str) -> list[set[str]]:
    return [set(tier.split()) for tier in tiers]


_TIMES = {"timestamp", "time", "datetime", "ts", "timeframe", "eventtime", "eventtimestamp"}
_UNITS = ("", "s", "ms", "us", "ns", "seconds", "millis", "micros", "utc")

NAMES = {
    "session": [
        _ids("session", "visit", "gasession", "usersession") | {"sid"},
        _ids("user", "visitor", "client", "customer", "cookie", "userpseudo", "anonymous", "device")
        | {"uid"},
        _ids("case", "journey", "sequence", "walk") | {"ip", "ipaddress"},
    ],
    "page": [
        _ids("page") | {"pagepath", "pageurl", "pagename", "pagelocation"},
        _ids("item", "product", "article", "screen") | {"url", "uri", "path", "screenname"},
        *_tiers("pagetitle channel state location activity node", "event eventname action"),
    ],
    "time": [
        {name + unit for name in _TIMES for unit in _UNITS},
        *_tiers("t seconds epoch unixtime createdat occurredat when", "date eventdate day"),
        *_tiers("step order position seq index hitnumber"),
    ],
    "path": _tiers(
        "path paths journey sequence clickpath channelpath conversionpath pages "
        "mcfchannelgroupingpath sourcemediumpath sourcepath campaignpath"
    ),
    "count": _tiers("count counts n freq frequency weight occurrences", "visits sessions total"),
}
CONVERSIONS = ("totalconversions", "totalnull")  # ChannelAttribution's counts, which add up
KINDS = {"event", "eventname", "eventtype", "hittype", "action"}  # of which a view is only one
IDS = {"", "id", "no", "row", "index", "pathid"}.union(*NAMES["session"])


def keys(role: str) -> set[str]:
    return set().union(*NAMES[role])


def find(table: Table, role: str, given: str | None = None) -> int | None:
    """The column in this role: the one that the user named, or else the obvious one."""
    if given is not None:
        return table.named(given)
    found = (table.find(tier, f"Choose one with --{role} COLUMN.") for tier in NAMES[role])
    return next((column for column in found if column is not None), None)


def need(table: Table, role: str, given: str | None) -> int:
    if (column := find(table, role, given)) is None:
        raise FastwalkError(
            f"{table.name}: no column is plainly the {role}. Name it with --{role} COLUMN. "
            f"The columns are {', '.join(map(repr, table.columns[:30]))}."
        )
    return column
