"""Graphs and logs to test on, and a way to watch every step of a run."""

import collections
import dataclasses
import functools
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import fastwalk
from fastwalk.engine import simulation
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.graphs.families import load_graph
from fastwalk.logs.replay import Replay
from fastwalk.policies import load_policy
from fastwalk.strategies.adversaries import load_adversary
from tests.naive import Step

CHECKOUT = Path(__file__).parents[2]
ROOT = 20_211_101
ALL_RECORDS = ("plays", "covers", "reward", "realised", "dynamic", "best")


def irregular(nodes=6, seed=0, longest=1.0, degree=3):
    """Unequal lengths and exits, with self-loops and parallel edges where chance puts them."""
    random = np.random.default_rng(seed)
    target = random.integers(0, nodes, (nodes, degree + 1))
    target[:, -1] = nodes
    leave = random.uniform(0.2, 0.5, (nodes, 1))
    chance = np.hstack([random.dirichlet(np.ones(degree), nodes) * (1 - leave), leave])
    source = np.repeat(np.arange(nodes), degree + 1)
    length = random.uniform(0, longest, source.size)
    labels = [f"n{v}" for v in range(nodes)]
    return fastwalk.Graph.from_edges(source, target.ravel(), chance.ravel(), length, labels=labels)


@functools.cache
def logged():
    """Weighted visits that aren't Markov: a page earns more as an entry. One is never an entry."""
    random = np.random.default_rng(1)
    routes = [[v % 4, *random.integers(0, 5, random.geometric(0.3) - 1)] for v in range(60)]
    start = np.cumsum([0, *map(len, routes)])
    length = random.uniform(0, 2, start[-1])
    length[start[:-1]] += 3 * (np.arange(60) % 4 % 2)
    page, weight = np.concatenate(routes).astype(int), random.integers(2, 6, 60)
    return fastwalk.Visits(list("abcde"), start, page, length, weight)


def experiment(source, policy, epochs, adversary=None, playable=None, then=(), **options):
    """A policy or an adversary may be a pair of its name and its parameters."""
    visits = source if isinstance(source, fastwalk.Visits) else None
    graph = visits.graph if visits else load_graph(source, epochs=epochs)
    policy, adversary = _load(load_policy, policy), adversary and _load(load_adversary, adversary)
    then = tuple(map(load_graph, then))
    return Experiment(
        graph, policy, adversary, epochs, playable, visits and Replay(visits), then, **options
    )


def _load(load, spec):
    return load(spec[0], parameters=spec[1]) if isinstance(spec, tuple) else load(spec)


def job(trial, *, checkpoints=None, root=ROOT, **options):
    """With the `checkpoints` listed, or so many even ones. By default every epoch is one."""
    if not isinstance(checkpoints, list):
        count = min(checkpoints or trial.epochs, trial.epochs)
        checkpoints = np.arange(1, count + 1) * trial.epochs // count
    return Job(trial, root, np.array(checkpoints), **options)


def simulate(trial, seeds, *, width=None, tick=None, **options):
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    return simulation.simulate(job(trial, **options), seeds, width, tick)


def run(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        return fastwalk.run(*arguments, progress=False, **options)


def python(code, *, cwd=CHECKOUT, **environment):
    """What a fresh interpreter prints."""
    command, env = [sys.executable, "-c", code], os.environ | environment
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


_tape = collections.defaultdict(list)


def watch(trial, seeds, **options):
    """Run uncompiled. Returns the results, and each seed's walks as the policy was shown them."""
    spy = _spy(type(trial.policy))(**trial.policy.parameters)
    trial = dataclasses.replace(trial, policy=spy)
    _tape.clear()
    with mock.patch.object(simulation.faults, "check_lanes"):  # whose walks would be taped too
        results = simulate(trial, seeds, checked=True, width=seeds, **options)
    walks = []
    for lane in range(seeds):
        steps = _tape[lane]
        ends = [i + 1 for i, step in enumerate(steps) if step.target == trial.graph.nodes]
        walks.append([steps[a:b] for a, b in zip([0, *ends], ends, strict=False)])
    _tape.clear()
    return results, walks


@functools.cache
def _spy(policy):
    own = policy.transition

    class Spy(policy):
        @staticmethod
        def transition(s, source, target, lane, length):
            _tape[lane].append(Step(int(source), int(target), float(length)))
            own(s, source, target, lane, length)

    return Spy
