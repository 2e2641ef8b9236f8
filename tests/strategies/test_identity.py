"""What changes a strategy's fingerprint and the key of its compiled hooks, and what doesn't."""

import ast
import dataclasses
import importlib
import linecache
import sys

import cloudpickle
import pytest

from fastwalk import FastwalkError, FastwalkWarning
from fastwalk.policies import POLICIES, load_policy
from fastwalk.strategies import identity
from fastwalk.strategies.adversaries import Schedule, load_adversary
from fastwalk.strategies.base import added
from fastwalk.strategies.compiling import disk_key
from tests.engine.support import python
from tests.strategies.support import POLICY, SCORE, cell, edited, saved

RELEASE_1 = {
    "greedy": "a09190d0349f3cee",
    "ucb": "54a35faf4903e17c",
    "ucb:scale=0.5": "aca76971e62e0fc1",
    "exp-weights": "8b740433fbdfd1f9",
    "uniform": "0abc79dc7caaf464",
    "ucb1": "331ad61132bd05d5",
    "exp3": "bb3e1ff848aa9434",
    "ucb-v": "b1c5d296c95ff6b4",
    "thompson": "94848421ca4966a9",
    "model-ucb": "1412465b2cca0269",
    "model-thompson": "d5778a1a849ba96a",
    "guarded-ucb": "f760b789b9d0b44d",
    "ada-ix": "f6dad17087a02913",
    "edge-hedge": "0c40ded321e47a6a",
    "detect-commit": "fbdb84b1600a2b87",
}
RELEASE_1_ADVERSARIES = {
    "gaussian-exit": "7ec4c3228d698171",
    "theorem7": "934490864e51d84b",
    "edge-noise": "7ba547348cbdac08",
    "switch": "8a9d56ff43016823",
    "late-bloomer": "523c349ad4daaa77",
    "drift": "34f8effee5124e15",
    "spoiler": "5d1f48f037ea9281",
}


def test_built_ins_keep_the_fingerprints_of_release_1():
    """A rule whose numerics were raised gains a tag before the same digest."""
    for load, pinned in (load_policy, RELEASE_1), (load_adversary, RELEASE_1_ADVERSARIES):
        for name, expected in pinned.items():
            strategy = load(name)
            tag = f"{strategy._version()}-".lstrip("-")
            assert strategy.fingerprint.startswith(tag + expected), name
    assert Schedule(lengths={"0>*": [0.5, 1]}).fingerprint[:16] == "a307b861921681c1"


def test_an_added_parameter_counts_only_away_from_its_default():
    @dataclasses.dataclass(frozen=True)
    class Later(POLICIES["uniform"]):
        __module__, name = "fastwalk.policies.later", "uniform"
        zeal: float = added(1.0)

    assert Later().fingerprint == Later(zeal=1).fingerprint == load_policy("uniform").fingerprint
    assert Later(zeal=2).fingerprint != Later().fingerprint


def test_raising_a_rules_numerics_stops_only_it_and_its_plug_ins(monkeypatch):
    class Mine(POLICIES["greedy"]):
        pass

    strategies = {name: load_policy(name) for name in RELEASE_1} | {"mine": Mine()}
    before = {name: strategy.fingerprint for name, strategy in strategies.items()}
    monkeypatch.setattr(POLICIES["greedy"], "_numerics", 99)
    said = {
        name: why
        for name, strategy in strategies.items()
        if (why := identity.refusal(name, before[name], strategy.fingerprint))
    }
    assert list(said) == ["greedy", "mine"]
    assert all("other numbers in this version of fastwalk" in why for why in said.values())


TOOLS = """
import collections, enum, fractions, functools, operator, re, types
import numba
from dataclasses import field

def f(t, k=1): return k * t

def closure(k):
    return lambda t: k * t

def decorated(k):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(t): return k * function(t)
        return wrapper
    return decorate

def module(**values):
    made = types.ModuleType("settings")
    vars(made).update(values)
    return made

@dataclass
class Settings:
    size: int
"""
# Each defines X, with 1 and then 2 in place of the `@@`.
EDITS = [
    "X = @@",
    "X = np.full(2, @@)",
    "X = np.zeros(4, 'u@@')[: 4 // @@]",
    "X = np.ma.masked_equal([1, 2], @@)",
    "X = ((1, 2, 3)[:@@], (1, 2, 3)[@@:])",
    "X = [tuple, list][@@ - 1]('ab')",
    "X = {'a', 'b', @@}",
    "X = {'a': [{'b': @@}]}",
    "X = []\nX += [X, @@]",
    "X = range(@@)",
    "X = slice(@@)",
    "X = bytearray(@@)",
    "X = types.SimpleNamespace(size=@@)",
    "X = collections.deque([@@])",
    "X = collections.defaultdict(lambda: @@)",
    "X = fractions.Fraction(@@, 3)",
    "X = re.compile('@@')",
    "X = operator.itemgetter(@@)",
    "X = {0: @@}.get",
    "X = np.random.SeedSequence(@@).generate_state(1)",
    "X = np.polynomial.Polynomial([@@])",
    "X = __import__('pandas').Series([@@.0])",
    "X = [math.sqrt, math.log][@@ - 1]",
    "X = [np.sqrt, np.log][@@ - 1]",
    "X = [np.sum, np.mean][@@ - 1]",
    "X = [lambda t: t, lambda t: -t][@@ - 1]",
    "X = functools.partial(f, k=@@)",
    "X = functools.partial(lambda t: @@)",
    "X = np.vectorize(lambda t: @@)",
    "X = closure(@@)",
    "X = decorated(@@)(f)",
    "X = decorated(@@)(np.isscalar)",
    "X = numba.njit(lambda t: @@)",
    "X = numba.njit(f, fastmath=@@ == 1)",
    "X = module(SCALE=@@)",
    "X = Settings(@@)",
    "X = enum.Enum('Kind', {'A': @@}).A",
    "X = fastwalk.policies.load_policy('ucb:scale=@@')",
    "K = @@\n@functools.cache\ndef X(t): return K",
    "K = @@\ndef X(t): return sum(K for _ in range(t))",
    "K = @@\ndef X(t, k=K): return k",
    "K = @@\ndef X(t, *, k=K): return k",
    "def X(t): return X.k\nX.k = @@",
    "def X(t): return X(t - 1) + @@",
    "def X(t): pass\n@numba.extending.overload(X)\ndef _(t): return lambda t: @@",
    "class X:\n    def __call__(self): return @@",
    "class X:\n    k = property(lambda self: @@)",
    "class X:\n    k = functools.cached_property(lambda self: @@)",
    "class Base:\n    k = @@\nclass X(Base): pass",
    "class X(NamedTuple):\n    k: int = @@",
    "@dataclass\nclass X:\n    k: list = field(default_factory=lambda: @@)",
]


def reading(definition, expression="X"):
    return edited(POLICY, (SCORE, f"return {expression}")) + TOOLS + definition + "\n"


def from_file(folder, text):
    return load_policy(f"{saved(folder, text)}:MyPolicy")


@pytest.mark.parametrize("edit", EDITS)
def test_every_edit_is_noticed(edit, tmp_path):
    first, second = (reading(edit.replace("@@", value)) for value in "12")
    same = "# A comment moves every line.\n" + first
    prints = [from_file(tmp_path, text).fingerprint for text in (first, same, second)]
    assert prints[0] == prints[1] != prints[2] and prints[0].startswith("s-")

    # In a notebook the hooks stay as they were, and another cell changes what they read.
    notebook, seen = cell(reading("")), []
    for value in "12":
        policy = cell(edit.replace("@@", value), notebook)["MyPolicy"]()
        seen.append((policy.fingerprint, disk_key(type(policy))))
    assert seen[0][0] != seen[1][0]
    assert seen[0][1] != seen[1][1] or seen[0][1] is None
    assert (seen[0][1] is None) == ("overload" in edit or "pandas" in edit)


def test_layout_docstrings_annotations_and_unused_names_are_no_edit(tmp_path):
    text = reading("X = types.SimpleNamespace(k=1, seeds=5)\nmean = 5", "X.k * s.mean[v, lane]")
    restyled = edited(
        text,
        ("seeds=5", "seeds=6"),
        ("mean = 5", "mean = 6"),
        ("shape = problem.nodes, lanes", '"""Empty."""\n        shape = (problem.nodes,\n lanes)'),
        ("lane: int, t: int) -> float", "lane, t)"),
    )
    assert from_file(tmp_path, text).fingerprint == from_file(tmp_path, restyled).fingerprint


def test_a_fingerprint_is_the_same_in_every_process_and_version_of_python(tmp_path):
    """Pinned under Python 3.11 and 3.14. A change here stops users' results from being extended."""
    wanted = ("{'a'", "range", "Namespace", "partial", "cache", "Enum", "NamedTuple", "Settings(")
    edits = [edit.replace("@@", "1") for edit in EDITS if any(word in edit for word in wanted)]
    text = "ALL = []\n" + "".join(f"{edit}\nALL.append(X)\n" for edit in edits)
    policy = from_file(tmp_path, reading(text, "[f'{x!r:>{t}}' for x in ALL if x in {'a', 'b'}]"))
    assert policy.fingerprint[:16] == "s-3f238bc06e1c41"


def test_a_notebooks_cells_count_by_their_source(tmp_path, monkeypatch):
    """As IPython does, this keeps the cell in `linecache` and runs a statement at a time."""
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, POLICY.splitlines(True), "<cell>"))
    scope = {"__name__": "__main__"}
    for statement in ast.parse(POLICY).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), scope)
    assert scope["MyPolicy"]().fingerprint == from_file(tmp_path, POLICY).fingerprint


def test_a_file_edited_after_its_import_is_not_taken_for_the_code_that_runs(tmp_path):
    other = edited(POLICY, ("+= 1", "+= 2"))
    running = cell(POLICY, file=str(saved(tmp_path, other)))["MyPolicy"]()
    assert running.fingerprint.startswith("b{}{}-".format(*sys.version_info))


def test_what_a_users_own_init_sets_is_covered():
    class Mine(POLICIES["uniform"]):
        def __init__(self, k):
            self.k = k

    assert Mine(1).fingerprint == Mine(1).fingerprint != Mine(2).fingerprint


@pytest.mark.parametrize(
    ("definition", "named"),
    [
        ("X = {'a': __import__('threading').Lock()}", "a lock in `X`"),
        ("X = (k for k in range(3))", "a generator in `X`"),
        ("X = np.frompyfunc(f, 1, 1)", "a ufunc in `X`"),
        ("def X(t): return globals()['K']", "`globals` in X"),
    ],
)
def test_what_cannot_be_covered_is_named_and_never_trusted(definition, named, tmp_path):
    with pytest.warns(FastwalkWarning, match=f"uses {named}, .* can't be resumed"):
        policy = from_file(tmp_path, reading(definition))
    assert disk_key(type(policy)) is None
    assert "can't be recorded" in identity.refusal("it", policy.fingerprint, policy.fingerprint)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("s-12", "s-34", "it has changed since"),
        ("1234", "5678", "it has changed since"),
        ("1234", "s-34", "come from fastwalk 1.0"),
        ("b311-12", "b314-34", "from its bytecode in Python 3.11, and can now be read only from"),
        ("s-12", "b311-34", "recorded from its source"),
    ],
)
def test_a_refusal_gives_its_true_reason(old, new, reason):
    assert reason in identity.refusal("it", old, new)
    assert identity.refusal("it", new, new) is None


def test_the_cache_key_covers_what_numba_would_freeze(tmp_path, monkeypatch):
    def key():
        return disk_key(notebook["MyPolicy"])

    notebook = cell(reading("X = np.eye(2)", "X[0, 0] + math.tau"))
    keys = [key()]
    assert key() == keys[0]
    for change in "X[0, 1] = 5", "X = np.asfortranarray(X)", "MyPolicy.local = True":
        cell(change, notebook)
        keys.append(key())
    monkeypatch.setattr("math.tau", 7.0)
    keys.append(key())
    notebook["State"] = cell(edited(POLICY, ("    mean:", "    average:")))["State"]
    keys.append(key())
    assert None not in keys and len(set(keys)) == len(keys)


def test_a_helper_compiled_before_an_edit_is_not_cached_as_if_after_it():
    notebook = cell(reading("K = 1\nX = numba.njit(lambda t: K)", "X(t)"))
    key = disk_key(notebook["MyPolicy"])
    assert notebook["X"](0) == 1 and disk_key(notebook["MyPolicy"]) == key is not None
    notebook["K"] = 2
    assert notebook["X"](0) == 1 and disk_key(notebook["MyPolicy"]) is None


def beside(folder, imports, value, **modules):
    """A plug-in whose hook returns `value`, among modules named with `__` for a slash."""
    for name, text in modules.items():
        path = folder / f"{name.replace('__', '/').replace('/init', '/__init__')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return from_file(folder, edited(POLICY, (SCORE, f"return {value}")) + imports)


@pytest.mark.parametrize(
    ("imports", "value", "modules"),
    [
        ("import helpers", "helpers.K", {"helpers": "K = @@"}),
        ("from helpers import *", "K", {"helpers": "from deeper import K", "deeper": "K = @@"}),
        ("from . import helpers", "helpers.K", {"helpers": "K = @@"}),
        ("import kit.a", "kit.a.K", {"kit__a": "K = @@"}),
        ("from kit import K", "K", {"kit__init": "from .a import K", "kit__a": "K = @@"}),
        ("def f():\n    import helpers\n    return helpers.K", "f()", {"helpers": "K = @@"}),
    ],
)
def test_a_plug_in_imports_the_modules_beside_it(imports, value, modules, tmp_path):
    def load(folder, k):
        texts = {name: text.replace("@@", k) for name, text in modules.items()}
        return beside(tmp_path / folder, imports, value, **texts)

    first, namesake, edit = load("a", "1"), load("b", "2"), load("a", "2")
    assert [policy.score(None, 0, 0, 1) for policy in (first, namesake, edit)] == [1, 2, 2]
    assert first.fingerprint != edit.fingerprint == namesake.fingerprint
    assert disk_key(type(first)) != disk_key(type(edit)) or value == "f()"  # Hooks cannot import.
    assert not {"helpers", "kit"} & sys.modules.keys()


def test_a_neighbour_hides_no_library_and_no_module_that_the_program_set_up(tmp_path, monkeypatch):
    broken = "raise SystemExit"
    modules = {"math": broken, "numpy": broken, "fastwalk": broken, "tuning": "K = 1"}
    assert beside(tmp_path, "import tuning", "tuning.K", **modules).score(None, 0, 0, 1) == 1
    monkeypatch.syspath_prepend(tmp_path)
    try:
        importlib.import_module("tuning").K = 5
        assert beside(tmp_path, "import tuning\n", "tuning.K").score(None, 0, 0, 1) == 5
    finally:
        del sys.modules["tuning"]


def test_a_mistake_in_a_neighbour_is_reported_with_its_line(tmp_path):
    for text in "\nK = 1 / 0", "\nK = (":
        with pytest.raises(FastwalkError, match=r"helpers\.py:2"):
            beside(tmp_path, "import helpers", "0", helpers=text)
    with pytest.raises(FastwalkError, match="generator that no seed controls"):
        text = "import random\ndef f(): return random.random()"
        beside(tmp_path, "import helpers", "helpers.f()", helpers=text)


@pytest.mark.filterwarnings("ignore::fastwalk.FastwalkWarning")
def test_a_worker_agrees_on_a_fingerprint_unless_its_own_module_differs(tmp_path, monkeypatch):
    (tmp_path / "there").mkdir()
    saved(tmp_path / "there", "K = 2", "shared_tuning.py")
    monkeypatch.syspath_prepend(saved(tmp_path, "K = 1", "shared_tuning.py").parent)
    script = reading("X = np.polynomial.Polynomial([1]), Settings(range(3)), closure(2)")
    policies = [
        beside(tmp_path / "a", "import helpers", "helpers.K", helpers="K = 7"),
        from_file(tmp_path, reading("X = __import__('threading').Lock()")),
        cell(script, file=str(saved(tmp_path, script, "script.py")))["MyPolicy"](),
        cell(reading("import shared_tuning", "shared_tuning.K"))["MyPolicy"](),
    ]
    (tmp_path / "parcel").write_bytes(cloudpickle.dumps(policies))
    del sys.modules["shared_tuning"]
    for name in "a/helpers.py", "a/mine.py", "mine.py", "script.py":
        (tmp_path / name).unlink()
    code = f"""
import pickle, sys
sys.path.append({str(tmp_path / "there")!r})
policies = pickle.load(open({str(tmp_path / "parcel")!r}, "rb"))
print(policies[0].score(None, 0, 0, 1), *(policy.fingerprint for policy in policies))
"""
    value, *there = python(code).split()
    here = [policy.fingerprint for policy in policies]
    assert value == "7" and there[:3] == here[:3] and there[3] != here[3]
    assert [fingerprint[0] for fingerprint in here] == list("sxsb")
