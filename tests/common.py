"""What the tests of runs share."""

import json
import subprocess
import sys
import time

import h5py
import numpy as np
from click.testing import CliRunner

from fastwalk.cli import main
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.graphs.families import load_graph
from fastwalk.policies import load_policy
from fastwalk.runner import tasks
from tests.results.invented import experiment, invent

GRAPH = "source,target,probability\na,b,0.5\nb,a,0.25\nb,c,0.5\nc,a,0.125\n"

PLUG_IN = '''
from dataclasses import dataclass

import numpy as np

from fastwalk import Policy


@dataclass(frozen=True)
class Fixed(Policy):
    """Always the same node."""

    warms_up = False

    node: int = 0

    def start(self, problem, lanes):
        return np.full(lanes, self.node)

    @staticmethod
    def choose(s, lane, t, rng):
        return s[lane]
'''


def on_ring(epochs, **options):
    return Job(Experiment(load_graph("ring"), load_policy("ucb"), None, epochs), **options)


def before_each_task(monkeypatch, look):
    """Call `look` with the job and the seeds of each task that a thread takes up."""
    real = tasks.Simulation
    monkeypatch.setattr(tasks, "Simulation", lambda *given: (look(*given[:2]), real(*given))[1])


def cli(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def cli_json(*words):
    result = cli(*words, "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def spawn(*words, **options):
    command = [sys.executable, "-m", "fastwalk", *map(str, words)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def finished(path):
    """How many seeds plain h5py finds done."""
    if not path.exists():
        return 0
    with h5py.File(path) as file:
        return int(file["done"][:].sum())


def assert_same(results, expected):
    assert [str(outcome) for outcome in results] == [str(outcome) for outcome in expected]
    for outcome, truth in zip(results, expected, strict=True):
        assert outcome.done().all()
        for quantity in ("regret", *expected.record):
            np.testing.assert_array_equal(outcome.rows(quantity), truth.rows(quantity))


def made_up(*experiments):
    """Results with chosen numbers, from (policy, epoch, regret[seed, checkpoint], parameters).

    A seed whose row is NaN is unfinished, and its place holds rubbish.
    """
    return invent(
        *(
            experiment(regret, policy, epoch=epoch, defaults=parameters)
            for policy, epoch, regret, parameters in experiments
        )
    )
