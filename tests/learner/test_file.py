"""A Learner's file is stored data: it must go on opening, and opening it must run nothing.

`layouts.json` lists each built-in's state arrays, for each layout. When they change, append a step
to `file.MIGRATIONS`, and then add the layout with `python -m tests.learner.test_file`.
"""

import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fastwalk import FastwalkError, FastwalkWarning, Learner, learner_file
from fastwalk.learner_lane import Facts, StatedProblem
from fastwalk.policies import RULES, load_policy
from tests.engine.support import CHECKOUT
from tests.learner.test_learner import LIVE, PAGES, TOLD, state
from tests.strategies.support import POLICY, edited, saved

FIXTURE = Path(__file__).with_name("format-1.state")
LAYOUTS = Path(__file__).with_name("layouts.json")
WALKS = [["home", "news", "news"], ["news", "help", "shop"], ["shop"], ["home", "elsewhere"]]


def taught(policy="ucb:scale=0.5"):
    """The fixture was saved from this."""
    learner = Learner(policy, PAGES, seed=3, longest=2, rho=0.6, others=["help"])
    plays = [learner.select() for _ in range(5)]
    for walk, play in zip(WALKS, plays, strict=False):
        learner.observe(walk, play=play)
    return learner


def rewritten(path, header=lambda header: None, **members):
    with zipfile.ZipFile(FIXTURE) as old, zipfile.ZipFile(path, "w") as new:
        header(parsed := json.loads(old.read("learner.json")))
        members["learner.json"] = json.dumps(parsed)
        for name, content in ({name: old.read(name) for name in old.namelist()} | members).items():
            new.writestr(name, content)
    return path


def layout_of(name):
    policy = load_policy(name)
    problem = StatedProblem(policy, 3, 4, Facts(1.0, **TOLD))
    own = policy.resolve(problem).start(problem, 1)
    arrays = [f"{key} {array.dtype} {array.shape}" for key, array in learner_file.state_arrays(own)]
    return f"{name} {learner_file.layout(name)}", sorted(arrays)


def test_a_file_of_format_1_opens_and_goes_on():
    learner = Learner.load(FIXTURE)
    assert (learner.nodes, learner.epoch, learner.walks) == (tuple(PAGES), 5, 4)
    assert learner._lane.state.means.count[:, 0].tolist() == [2, 2, 2]
    assert learner._lane.state.means.mean[:, 0].tolist() == [1.25, 1.25, 0.5]
    assert state(learner) == state(taught())
    with pytest.raises(FastwalkError, match="already been observed"):
        learner.observe(["shop"], play=["shop", 1.0, 3, []])
    learner.observe(["news", "news"], [2, 2], play=["news", 1.0, 5, []])
    assert learner._lane.state.means.mean[1, 0] == 1.5


@pytest.mark.parametrize("policy", [*LIVE, *RULES])
def test_a_state_changes_only_with_a_migration(policy):
    key, arrays = layout_of(policy)
    assert json.loads(LAYOUTS.read_text())[key] == arrays, __doc__


def test_a_migration_carries_an_old_layout_forward(tmp_path, monkeypatch):
    def rename(header, arrays):
        arrays["state/spread"] = arrays.pop("state/error")
        header["policy"]["parameters"]["scale"] = header["policy"]["parameters"].pop("c")

    with learner_file.opened(FIXTURE) as contents:
        header, arrays = contents
    arrays["state/error"] = arrays.pop("state/spread")
    header["policy"]["parameters"]["c"] = header["policy"]["parameters"].pop("scale")
    header["policy"]["layout"] = learner_file.layout("ucb")
    learner_file.write(old := tmp_path / "old", header, arrays, False)
    with pytest.raises(FastwalkError):
        Learner.load(old)
    monkeypatch.setitem(
        learner_file.MIGRATIONS, "ucb", [*learner_file.MIGRATIONS.get("ucb", ()), rename]
    )
    Learner.load(old).save(new := tmp_path / "new")
    assert state(Learner.load(new)) == state(taught())
    monkeypatch.undo()
    with pytest.raises(FastwalkError, match="later version"):
        Learner.load(new)


def test_damage_is_refused_or_harmless(tmp_path):
    whole, path, refused = FIXTURE.read_bytes(), tmp_path / "state", 0
    expected = state(Learner.load(FIXTURE))
    for place in range(0, len(whole), 7):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :],
        ):
            path.write_bytes(content)
            try:
                assert state(Learner.load(path)) == expected
            except FastwalkError:
                refused += 1
    assert refused > len(whole) / 7 * 1.5


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_opening_runs_no_code(tmp_path):
    mark, held = tmp_path / "ran", io.BytesIO()
    code = saved(tmp_path, f"open({str(mark)!r}, 'w')")
    np.save(held, np.array([Trap(mark)], object))
    (tmp_path / "pickled").write_bytes(pickle.dumps(Trap(mark)))
    name = {"name": f"{code}:Mine", "described": f"{code}:Mine"}
    for path in (
        tmp_path / "pickled",
        rewritten(tmp_path / "array", **{"stream.npy": held.getvalue()}),
        rewritten(tmp_path / "name", lambda header: header["policy"].update(name)),
        rewritten(tmp_path / "plug-in", lambda header: header["policy"].update(name, plugin=True)),
    ):
        with pytest.raises(FastwalkError):
            Learner.load(path)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "later version"),
        ({"nodes": ["home", "news"]}, "doesn't fit"),
        ({"settings": 3}, "isn't a whole file"),
        ({"epoch": -1}, "at least 0"),
        ({"held": [[5, [0, 99], [1, 1], []]]}, "through other nodes"),
        ({"held": [[5, [3], [1], []]]}, "through other nodes"),
    ],
)
def test_a_header_that_doesnt_fit(change, cause, tmp_path):
    with pytest.raises(FastwalkError, match=cause):
        Learner.load(rewritten(tmp_path / "state", lambda header: header.update(change)))


def test_a_plug_in_must_be_named_again(tmp_path):
    policy, path = f"{CHECKOUT}/examples/my_policy.py:MyPolicy", tmp_path / "state"
    taught(policy).save(path)
    assert state(Learner.load(path, policy)) == state(taught(policy))
    with pytest.raises(FastwalkError, match=r'policy="file\.py:MyPolicy"'):
        Learner.load(path)
    with pytest.raises(FastwalkError, match="not of MyPolicy:scale=9"):
        Learner.load(path, f"{policy}:scale=9")
    changed = saved(tmp_path, edited(POLICY, ("1 / math.sqrt", "2 / math.sqrt")))
    with pytest.warns(FastwalkWarning, match="may have changed"):
        assert Learner.load(path, f"{changed}:MyPolicy").walks == 4


def test_a_sparse_model_of_release_1_1_keeps_its_room():
    learner = Learner.load(FIXTURE.with_name("release-1.1") / "sparse-model.state")
    assert (learner.policy.edges, learner.walks) == (100_000, 1)
    assert learner._lane.state.edges.used[0] == 2


def test_an_ada_ix_of_release_1_1_keeps_what_it_has_learnt():
    """It had earned 10 in four walks, and saw `shop` after `home` twice and after `news` once."""
    learner = Learner.load(FIXTURE.with_name("release-1.1") / "ada-ix.state")
    home, news, shop, _ = learner.select().draw
    assert (home, news, shop) == pytest.approx((0.6044156075, 0.2077209161, 0.1878634764))
    learner.observe(["home", "shop"])
    gain = (1 - 11 / 5) / (shop + home * 2 / 4 + news * 1 / 4 + 3 / 5**0.5)
    assert learner._lane.state.hedge.gains[2, 0] == pytest.approx(-0.26897081 + gain)


def test_a_save_replaces_only_an_earlier_state_of_the_same_learner(tmp_path):
    def refused(learner, path):
        before = path.read_bytes()
        with pytest.raises(FastwalkError, match="overwrite"):
            learner.save(path)
        return path.read_bytes() == before

    def moved_on(learner, walks=1):
        for _ in range(walks):
            learner.observe(["shop"])
        return learner

    path, backup = (Path(shutil.copy(FIXTURE, tmp_path / name)) for name in ("state", "backup"))
    assert refused(moved_on(taught()), path)  # another learner, however much alike
    first, second, idle = (Learner.load(path) for _ in range(3))
    idle.save(path)
    moved_on(first).save(path)
    moved_on(first).save(path)
    assert refused(idle, path)  # an older state
    assert refused(moved_on(second, 9), path)  # It never saw the walks that the file holds.
    copied = pickle.loads(pickle.dumps(moved_on(Learner.load(path))))
    moved_on(copied).save(backup)
    copied.save(path)
    assert refused(first, path)
    second.save(path, overwrite=True)
    assert Learner.load(path).walks == 13

    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("learner.json", "[]")
    (tmp_path / "results.h5").write_bytes(b"\x89HDF\r\n")
    assert refused(first, tmp_path / "other.zip") and refused(first, tmp_path / "results.h5")


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "state").write_bytes(FIXTURE.read_bytes())
    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(FastwalkError, match="No space left"):
        Learner.load(path).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == FIXTURE.read_bytes()
    with pytest.raises(FastwalkError, match="can't read"):
        Learner.load(tmp_path / "missing")


if __name__ == "__main__":
    pinned = json.loads(LAYOUTS.read_text()) if LAYOUTS.exists() else {}
    LAYOUTS.write_text(json.dumps(dict(map(layout_of, [*LIVE, *RULES])) | pinned, indent=1) + "\n")
