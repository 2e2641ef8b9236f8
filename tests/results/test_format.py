"""Older formats as users stored them, and the code in the docs.

`format-1.h5` was written by release 1.0.0, and `format-2*.h5` by 1.1.0. They must never be
rewritten: every later release has to read the same things from them.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

from fastwalk import run
from fastwalk.results import load
from tests.common import assert_same

STORED = Path(__file__).with_name("format-1.h5")


@pytest.fixture(params=["as stored", "laid out afresh"])
def stored(request, out):
    shutil.copy(STORED, out)
    if request.param != "as stored":
        load(STORED).save(out, overwrite=True)
    return load(out)


def test_a_format_1_file_opens_whole(stored):
    assert [str(outcome) for outcome in stored] == [
        "ucb:scale=0.1 on site.csv at T = 20",
        "ucb on site.csv at T = 20",
        "exp-weights on adversarial-ring:nodes=4 against gaussian-exit at T = 3",
    ]
    assert (stored.seeds, stored.root_seed, stored.swept) == (4, 7, ("policy.scale",))
    assert set(stored.record) == {"plays", "covers", "reward", "realised"}
    assert [run["versions"]["fastwalk"] for run in stored.provenance] == ["1.0.0"] * 2
    assert list(stored.summary()["seeds"]) == [3, 3, 4]

    site, _, ring = stored
    assert (site.device, site.parameters) == ("cpu", {"policy.scale": 0.1, "policy.rho": 0.5})
    assert (list(site.epoch), list(ring.epoch)) == ([1, 3, 8, 20], [0, 1, 2, 3])
    np.testing.assert_allclose(site.final(), [5 / 3, 1, 2 / 3])
    assert site.final("reward").tolist() == [24.25, 19, 20.5]
    assert site.final("realised").tolist() == [1.75, 2.75, -0.25]
    assert site.rows("plays").tolist() == [[15, 5], [9, 11], [6, 14]]
    assert ring.rows("covers").tolist() == [[1, 0, 2, 3], [2, 1, 1, 1], [2, 1, 0, 2], [0, 1, 2, 2]]
    assert stored.to_xarray()["regret"][0, 3].isnull().all()

    assert (tuple(site.graph.labels), site.playable) == (
        ("home", "São Paulo", "a/b"),
        ("home", "a/b"),
    )
    assert site.graph.matrix.toarray().tolist() == [[0, 0.5, 0], [0, 0, 0.25], [0.125, 0, 0]]
    assert site.graph.length.tolist() == [0.5, 0.25, 1, 1, 1, 1]
    assert (ring.graph.parameters["nodes"], ring.graph.default_adversary) == (4, "gaussian-exit")


def test_a_format_2_file_is_left_alone_until_it_grows(out):
    before = Path(shutil.copy(STORED.with_name("format-2.h5"), out)).read_bytes()
    options = {"epochs": 20, "checkpoints": 3, "record": ["plays"], "delay": 2}
    for seeds in 4, 6:
        truth = run("ring:nodes=4", seeds=seeds, **options)
        assert_same(run("ring:nodes=4", seeds=seeds, out=out, **options), truth)
        assert (out.read_bytes() == before) == (seeds == 4)
    assert load(out).summary().equals(truth.summary())


def test_todays_files_have_format_1s_names_types_and_dimensions(out):
    options = {"epochs": 3, "seeds": 4, "checkpoints": 4, "record": load(STORED).record}
    run("adversarial-ring:nodes=4", out=out, **options)
    with h5py.File(out) as new, h5py.File(STORED) as old:
        assert new.attrs["format_version"] == 3 and new.attrs.keys() >= old.attrs.keys()
        assert new.keys() >= old.keys()
        then, now = (json.loads(file["ingredients"][-1]) for file in (old, new))
        assert now.keys() >= then.keys()
        assert (new["regret"].dtype, new["done"].dtype) == (np.float64, np.uint8)
    with xr.open_dataset(out) as new, xr.open_dataset(STORED) as old:
        assert all(new[name].dims == old[name].dims for name in old.variables)
        assert new["regret"].dims == ("experiment", "seed", "checkpoint")
