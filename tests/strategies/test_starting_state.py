"""What a plug-in reads as it starts is part of its results' fingerprint."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError
from fastwalk.engine import fingerprints
from fastwalk.engine.job import Job
from fastwalk.runner import pools, tasks
from tests.common import PLUG_IN
from tests.engine.support import experiment
from tests.strategies.support import ADVERSARY, cell, edited, saved

# Written by release 1.1, with PLUG_IN in mine.py, by
# `fastwalk run ring:nodes=4 -p mine.py:Fixed -T 50 -n 4 --checkpoints 4`.
STORED = Path(__file__).with_name("plug-in-1.1.h5")
SMALL = {"epochs": 50, "checkpoints": 4, "checked": True}

READ = "int(np.loadtxt('setting.txt'))"
READER = edited(PLUG_IN, ("lanes, self.node", f"lanes, {READ}"))
ORDINARY = f"""
import time
import numpy as np

class Reader:
    def __init__(self, nodes, seed):
        self.node, self.random = nodes[{READ}], np.random.default_rng(seed)

    def select(self):
        return self.node

    def observe(self, walk):
        pass
"""


@pytest.fixture
def setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "setting.txt").write_text("1")
    return tmp_path / "setting.txt"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (READER, {"policies": "mine.py:Fixed"}),
        (ORDINARY, {"policies": "mine.py:Reader"}),
        *(
            (edited(ADVERSARY, change), {"policies": "greedy", "adversary": "mine.py:MyAdversary"})
            for change in (
                ("-1), self.chance", f"-1), {READ} / 4"),
                ("mean=np.ones", f"longest={READ}, mean=np.ones"),
            )
        ),
    ],
    ids=["policy", "ordinary", "adversary", "channels"],
)
def test_results_are_not_extended_after_an_edit_to_a_file_that_it_reads(setting, text, options):
    saved(setting.parent, text)
    options = SMALL | options | {"out": "out.h5"}
    fastwalk.run("ring", seeds=1, **options)
    fastwalk.run("ring", seeds=2, **options)
    setting.write_text("2")
    with pytest.raises(FastwalkError, match="now starts from another state"):
        fastwalk.run("ring", seeds=3, **options)
    assert fastwalk.load("out.h5").seeds == 2
    assert fastwalk.run("ring", seeds=3, replace=True, **options)[0].done().all()


def test_nor_may_the_file_change_during_a_run_or_differ_on_a_worker(setting):
    job = Job(experiment("ring", cell(READER)["Fixed"](), 50), checked=True)
    task = tasks.Task(job, 0, range(2), range(2), 9)
    packed = pools.pack(task)
    assert tasks.advance(task, 60).finished
    setting.write_text("2")
    with pytest.raises(FastwalkError, match="than when this run began"):
        tasks.advance(task, 60)
    with pytest.raises(FastwalkError, match="file that a plug-in reads"):
        pools.advance_packed(pools.large_fields(task), packed, 60)


def test_scratch_arrays_last_bits_and_clocks_are_no_edit(setting):
    def fingerprint(policy):
        return fingerprints.fingerprint(Job(experiment("ring", policy, 50)))

    state = "np.empty((40, lanes)), np.loadtxt('setting.txt') * np.ones(lanes)"
    policy = cell(edited(PLUG_IN, ("np.full(lanes, self.node)", state)))["Fixed"]()
    seen = []
    for value in 1e300, np.nextafter(1e300, 0), 1.000001e300:
        setting.write_text(str(value))
        np.full(40, value)  # NumPy hands this memory out again.
        seen.append(fingerprint(policy))
    assert seen[0] == seen[1] != seen[2] and not seen[0].endswith("varies")

    timed = cell(edited(ORDINARY, (f"nodes[{READ}]", "time.perf_counter_ns()")))["Reader"]
    assert fingerprint(timed) == fingerprint(timed)


def test_release_1_1s_results_open_and_say_why_they_cannot_be_extended(setting):
    saved(setting.parent, PLUG_IN)
    shutil.copy(STORED, "out.h5")
    options = SMALL | {"policies": "mine.py:Fixed", "seeds": 6, "out": "out.h5"}
    with pytest.raises(FastwalkError, match=r"1\.1, which didn't record a plug-in's starting"):
        fastwalk.run("ring:nodes=4", **options)
    old = fastwalk.load("out.h5")[0].rows()
    np.testing.assert_array_equal(
        fastwalk.run("ring:nodes=4", replace=True, **options)[0].rows()[:4], old
    )
