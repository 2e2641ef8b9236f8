"""Each mistake gets one short line, which names its cause and points at the user's code."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

import fastwalk
from fastwalk import FastwalkError
from fastwalk.cli import main
from tests.strategies.support import ADVERSARY, POLICY, SCORE, cell, edited, regret, saved

COUNT = "s.visits[v, lane] += 1"
SHAPE = "shape = problem.nodes, lanes"
STATE = "return State(np.zeros(shape), np.zeros(shape), np.zeros(shape), self.scale)"
SCORER = "    @staticmethod\n    def score(s: State, v: int, lane: int, t: int)"
CHOOSER = "    @staticmethod\n    def choose(s, lane, t, rng)"
WEIGHER = "    @staticmethod\n    def weight(s, v, lane)"


def complaint(folder, text, *, adversary=False, **options):
    """The message, with `@` for the place of the line that is marked `#!`."""
    path = saved(folder, text)
    policy = "greedy" if adversary else f"{path}:MyPolicy"
    with pytest.raises(FastwalkError) as caught:
        regret(policy, adversary=f"{path}:MyAdversary" if adversary else None, **options)
    message = str(caught.value)
    for number, line in enumerate(text.splitlines(), 1):
        if line.endswith("#!"):
            message = message.replace(f"{path}:{number} (`{line.strip()}`)", "@")
    message = message.replace(str(path), path.name)
    assert "\n" not in message and len(message) < 260
    return message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SCORE, "return (1 + #!", "@: '\\(' was never closed"),
        ("import math", "import mth #!", "failed to load, at @: .*No module named 'mth'"),
        ("(frozen=True)", " #!", "at @: .*Write @dataclass\\(frozen=True\\)"),
        ("@dataclass(frozen=True)\n", "", "has parameters, so it needs @dataclass"),
        ("(fastwalk.Policy[State])", "", "MyPolicy must be a name, or derive from fastwalk.Policy"),
        ("class MyPolicy", "class MyPolcy", "unknown policy 'MyPolicy'. Did you mean 'MyPolcy'"),
        ("scale: float = 1.5", "scale: 'flaot' = 1.5", "'flaot' is not defined"),
        ("scale: float = 1.5", "scale: float", "needs a parameter: MyPolicy:scale="),
        ("def observe", "def obsreve", "hook 'obsreve'. Did you mean 'observe'"),
        ("@staticmethod\n    def observe(s", "def update(self, s", "hook 'update'"),
        ("@staticmethod\n    def score(s", "def score(self, s", "needs score.* as a @staticmethod"),
        (", entry: bool", "", "needs observe\\(s, v, lane, sample, entry\\)"),
        (", lanes: int", "", "needs start\\(self, problem, lanes\\)"),
        ("def start", "def begin", "needs start\\(self, problem, lanes\\) as a method"),
        ("def score", "def _score", "exactly one of score, mean, weight, choose"),
        (SCORER, f"{CHOOSER}: return 0\n{SCORER}", "exactly one of"),
        (SHAPE, f"self.k = {SHAPE} #!", "in start, at @: .*keep what changes in the state"),
        (SHAPE, f"{SHAPE} + problem.epochs", 'Add knows = \\("T",\\)'),
        (STATE, "return State(shape) #!", "failed in start, at @: .*missing 3 required"),
        (STATE, "return {'mean': 0}", "start must return a NamedTuple"),
        *(
            (SCORE, f"return np.random.{draw}()", "score draws from a generator that no seed")
            for draw in ("random", "default_rng(1).random")
        ),
    ],
)
def test_mistakes_that_show_before_compiling(tmp_path, old, new, message):
    assert re.search(message, complaint(tmp_path, edited(POLICY, (old, new))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SCORE, "return self.scale #!", "in score, at @: .*Hooks see only the state"),
        (COUNT, "s.scale += 1 #!", "in observe, at @: .*Only the elements"),
        (SCORE, "return np.zeros(3)[0] #!", "won't compile, at @: hooks can't create arrays"),
        (SCORE, "import scipy #!", "won't compile, at @: hooks can't import"),
        (
            SCORE,
            "return MyPolicy.scale",
            r"score won't compile, at mine.py:\d+.*can't use MyPolicy",
        ),
        (SCORE, "return s.mean[v]", "score won't compile.* a number, and not an array"),
        (SCORE, "if t > 99: return 1.0", r"score must always return a number, at mine.py:\d+"),
    ],
)
def test_code_that_wont_compile(tmp_path, old, new, message):
    assert re.search(message, complaint(tmp_path, edited(POLICY, (old, new))))


def test_an_index_out_of_range_is_traced_to_its_epoch_and_line(tmp_path):
    helper = "def peek(row, at):\n    return row[at] #!\n"
    text = edited(POLICY, (SCORE, "return peek(s.mean[:, lane], t // 100)")) + helper
    message = complaint(tmp_path, text, epochs=2_000)
    assert message.startswith("in epoch 900, MyPolicy failed in peek, at @: IndexError: index 9")


def test_a_nan_names_its_hook_and_a_checked_run_its_line(tmp_path):
    text = edited(
        POLICY, (COUNT, f"{COUNT}\n        s.mean[v, lane] *= np.sqrt(50 - s.visits[v, lane]) #!")
    )
    message = complaint(tmp_path, text, out=tmp_path / "out.h5")
    assert re.match(r"MyPolicy.score gave a NaN, at mine.py:\d+. Run with --checked", message)
    assert "failed in observe, at @: " in complaint(tmp_path, text, checked=True)


@pytest.mark.parametrize(
    ("hook", "result", "message"),
    [
        *(
            (CHOOSER, v, "choose gave something other than a node from 0 to 8")
            for v in (9, -1, 0.5)
        ),
        *(
            (WEIGHER, w, "weight gave weights that")
            for w in (0.0, "v - 1.0", "math.inf", "math.nan")
        ),
    ],
)
def test_a_bad_selection(tmp_path, hook, result, message):
    text = edited(POLICY, (SCORER, hook), (SCORE, f"return {result}"))
    assert message in complaint(tmp_path, text, checked=True)


def test_a_compiled_choice_out_of_range_reaches_no_table(tmp_path):
    text = edited(POLICY, (SCORER, CHOOSER), (SCORE, "return 10**9 * (t > 700)"))
    assert "choose gave something other than a node" in complaint(tmp_path, text, epochs=900)


def test_state_that_lanes_share_is_refused(tmp_path):
    """All seeds would learn as one, and the policy would look far better than it is."""
    text = edited(POLICY, (SHAPE, "shape = problem.nodes"), ("[v, lane]", "[v]"))
    assert "needs a lane axis" in complaint(tmp_path, text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def set_lengths", "def _set_lengths", "needs set_lengths"),
        ("def channels", "def _channels", "needs channels"),
        ("return fastwalk.Channels(of_edge, mean=", "return (of_edge, ", "a fastwalk.Channels"),
        ("Channels(of_edge,", "Channels(of_edge[1:],", "each of the 36 edges a whole number"),
        ("Channels(of_edge,", "Channels(of_edge + 2,", "from -1 to 9"),
        ("mean=np.ones", "mean=np.nan * np.ones", "a finite mean"),
        ("else 1.0", "else 1.5", "set_lengths wrote a length .* above 1, the longest"),
        ("= 0.0 if", "= -1.0 if", "set_lengths wrote a length that is NaN, negative"),
        ("range(len(value)):", "range(len(value) + 1):", "failed in set_lengths, at .*IndexError"),
    ],
)
def test_mistakes_in_an_adversary(tmp_path, old, new, message):
    text = edited(ADVERSARY, (old, new))
    assert re.search(message, complaint(tmp_path, text, adversary=True, checked=True))


def test_an_adversary_that_wont_compile(tmp_path):
    text = edited(ADVERSARY, ("s.last[lane] = v", "s.last[lane] = [v][0] #!"))
    assert "MyAdversary.played won't compile, at @" in complaint(tmp_path, text, adversary=True)


@pytest.mark.parametrize("file", ["<string>", "<ipython-input-3-4f2a>"])
def test_a_notebooks_mistake_names_its_cell_and_line(file):
    text = edited(POLICY, (SCORE, f"return s.mean[v + {len(file)}, lane]"))
    line = POLICY[: POLICY.index(SCORE)].count("\n") + 1
    with pytest.raises(FastwalkError, match=f"failed in score, at {file}:{line}: IndexError"):
        regret(cell(text, file=file)["MyPolicy"](), checked=True)


@pytest.mark.parametrize(
    ("option", "spec", "message"),
    [
        ("-p", "absent.py:MyPolicy", "can't read the plug-in absent.py"),
        ("-p", "mine.py", "name the class in mine.py, as in mine.py:MyPolicy"),
        ("-p", "mine.py:MyPolicy:scal=2", "Did you mean 'scale'"),
        ("-p", "mine.py:MyPolicy:scale=big", "scale must be a finite number"),
        ("-a", "mine.py:MyPolicy", "derive from fastwalk.Adversary"),
    ],
)
def test_the_command_prints_a_line_and_leaves_no_file(tmp_path, monkeypatch, option, spec, message):
    monkeypatch.chdir(saved(tmp_path, POLICY).parent)
    words = ["run", "ring", option, spec, "-o", "out.h5"]
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code != 0 and message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "out.h5").exists()


LOCAL = """
import numpy as np
import fastwalk

class MyPolicy(fastwalk.Policy):
    local = True

    def start(self, problem, lanes):
        return np.ones((problem.nodes, lanes))

    @staticmethod
    def WAY(s, v, lane):
        return s[v, lane]

    @staticmethod
    def observe(s, v, lane, sample, entry):
        s[CHANGED, lane] += 1 / (1 + sample)
"""


@pytest.mark.parametrize("way", ["mean", "weight"])
def test_a_false_promise_of_locality_is_refused(way, monkeypatch):
    monkeypatch.setattr("fastwalk.engine.trees.TREE_NODES", {"mean": 64, "weight": 64})

    def play(changed):
        policy = cell(edited(LOCAL, ("WAY", way), ("CHANGED", changed)))["MyPolicy"]()
        return fastwalk.run("ring:nodes=200", policy, epochs=260, seeds=1, checked=True)

    assert play("v")[0].done().all()
    with pytest.raises(FastwalkError, match=f"local = True, but a node's {way}.* didn't visit it"):
        play("(v + 100) % 200")


ENDLESS = """
import contextlib, os, signal, threading
import fastwalk

def spin(t):
    print("endless")
    while t > 0:
        t = t % 5 + 1
    return t

class Compiled(fastwalk.Policy):
    warms_up = False

    def start(self, problem, lanes):
        return 0

    @staticmethod
    def choose(s, lane, t, rng):
        return spin(t) if t == 3 else 0

class Ordinary:
    def select(self):
        return spin(1)

    def observe(self, walk):
        pass

class CtrlC:
    "Stands for standard output, and is the user who sees that line."

    def write(self, text):
        if "endless" in text:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()

    def flush(self):
        pass

def learn():
    learner = fastwalk.Learner(Compiled(), ["a", "b"])
    while True:
        learner.observe([learner.select().node])

signal.signal(signal.SIGINT, signal.default_int_handler)
for attempt in (
    lambda: fastwalk.run("ring", Compiled(), epochs=9, seeds=1),
    lambda: fastwalk.run("ring", Ordinary, epochs=9, seeds=1),
    learn,
):
    try:
        with contextlib.redirect_stdout(CtrlC()):
            attempt()
    except KeyboardInterrupt:
        print("yielded")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_hook_that_never_returns_yields_to_ctrl_c(tmp_path):
    """The program can then go on to another run, and exit."""
    command = [sys.executable, saved(tmp_path, ENDLESS)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["yielded"] * 3, "")
