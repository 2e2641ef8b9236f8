"""What a script written against release 1.0.0 relies on."""

import dataclasses

import pytest

import fastwalk
from tests.common import cli
from tests.logs.support import SHOP


@pytest.mark.parametrize("command", ["run", "replay"])
@pytest.mark.parametrize("checkpoints", ["0", "x", "2.5", "1,000", "linear:0"])
def test_unreadable_checkpoints_have_the_status_of_a_bad_option(command, checkpoints):
    result = cli(command, "ring", "--checkpoints", checkpoints)
    assert result.exit_code == 2 and "Invalid value for '--checkpoints'" in result.stderr


def test_a_rankings_unit_follows_the_lengths_that_replace_a_logs():
    visits = fastwalk.read_log(SHOP, gap="30m")
    assert fastwalk.rank(visits).unit == "views"
    assert fastwalk.rank(dataclasses.replace(visits, length=2.5 * visits.length)).unit == "seconds"
