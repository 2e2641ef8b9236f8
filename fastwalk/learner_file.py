"""A learner's file: a ZIP archive of `learner.json` and of NumPy arrays, with no pickle in it.

The arrays of the policy's state are named by their fields, as in `state/means.count`. Numbers and
read-only arrays in a state follow from the parameters, and aren't stored.

A header's `lineage` tells whose state it is. Each `Learner` object, new or loaded, takes a random
name. The lineage lists those that the state has passed through, each with how far it had got.
"""

import contextlib
import hashlib
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwalk import files, machine, specs
from fastwalk.engine.block import Arrays
from fastwalk.errors import FastwalkError, warn
from fastwalk.policies import POLICIES, RULES, Policy, load_policy
from fastwalk.policies.sparse_model import usual_room

Lineage = list[tuple[str, int]]

FORMAT = 1
MOST_ANCESTORS = 1_000  # in a lineage


def _keep_asymptotic_test(header: dict[str, Any], arrays: Arrays) -> None:
    """A rule of layout 1 had no other test, and has kept nothing that the proved one needs."""
    header["policy"]["parameters"]["test"] = "asymptotic"
    arrays["state/race.proving"] = np.zeros(1, bool)


def _keep_fixed_room(header: dict[str, Any], arrays: Arrays) -> None:
    """A `sparse-model` of layout 1 never grew its room for edges, so that becomes its limit."""
    nodes, parameters = arrays["state/nodes.slot"].shape[1], header["policy"]["parameters"]
    if parameters["edges"] is None and usual_room(nodes) < nodes * (nodes - 1):
        parameters["edges"] = usual_room(nodes)


def _count_hits_by_start(header: dict[str, Any], arrays: Arrays) -> None:
    """An `ada-ix` of layout 1 counted from each visit. Its counts estimate the same chances."""
    plays, walks = arrays["state/nodes.covers"].T, arrays["state/walks"]
    spare = -plays.size % 4  # of padding
    new = {
        "baseline": arrays["state/rewards"] / walks,
        "floor": 3 / np.sqrt(walks),
        "plays": plays,
        "per_play": 1 / plays,
        "hits": np.pad(arrays["state/after"], ((0, 0), (0, 0), (0, spare))),
        "start": np.zeros(1, np.uint32),
        "share": np.zeros((1, plays.size + spare)),
    }
    for name in list(arrays):
        if name.startswith("state/") and not re.match("state/(hedge|rewards|walks)", name):
            del arrays[name]
    arrays |= {f"state/{name}": array for name, array in new.items()}


Migration = Callable[[dict[str, Any], Arrays], None]
MIGRATIONS: dict[str, list[Migration]] = {
    "track-model": [_keep_asymptotic_test],
    "track-reward": [_keep_asymptotic_test],
    "even-split": [_keep_asymptotic_test],
    "sparse-model": [_keep_fixed_room],
    "ada-ix": [_count_hits_by_start],
}
"""By a built-in's name, the steps from each layout of its state to the next. The first layout is 1.

A release that changes a built-in's arrays, what they mean, or its parameters appends a step, which
edits the header and the arrays in place. `tests/learner/test_file.py` fails until it does.
"""

_HEADER = "learner.json"
_KIND = "fastwalk learner"


def layout(name: str) -> int:
    """The number of a built-in's present layout."""
    return 1 + len(MIGRATIONS.get(name, ()))


def state_arrays(state: Any, name: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of a state that can change. Each field of an array of records counts as one."""
    if isinstance(state, tuple):
        parts = zip(getattr(state, "_fields", range(len(state))), state, strict=True)
    elif not (isinstance(state, np.ndarray) and state.flags.writeable):
        return
    elif state.dtype.names:
        parts = zip(state.dtype.names, (state[key] for key in state.dtype.names), strict=True)
    else:
        yield f"state/{name}", state
        return
    for field, part in parts:
        yield from state_arrays(part, f"{name}.{field}" if name else str(field))


def describe(policy: Policy[Any]) -> dict[str, Any]:
    """A header's `policy`. It has all of a built-in's parameters, in case a default changes."""
    if policy.is_plugin():
        own: dict[str, Any] = {"described": policy.describe(), "fingerprint": policy.fingerprint}
    else:
        own = {"parameters": policy.parameters, "layout": layout(policy.name)}
    return {"name": policy.name, "plugin": policy.is_plugin()} | own


def policy_of(saved: dict[str, Any], given: Any, path: object) -> Policy[Any]:
    """The policy of a header. A file can name only a built-in, so a plug-in must be `given`."""
    if not saved["plugin"]:
        policy = specs.build((POLICIES | RULES)[saved["name"]], saved["parameters"])
        was = policy.describe()
    elif given is not None:
        policy, was = load_policy(given), saved["described"]
    else:
        raise FastwalkError(
            f"{path} holds the state of the plug-in {saved['described']}, and a file runs no code. "
            f'Name it: Learner.load(path, policy="file.py:{saved["described"]}").'
        )
    if given is not None and (now := load_policy(given).describe()) != was:
        raise FastwalkError(f"{path} holds the state of {was}, not of {now}.")
    if saved["plugin"] and policy.fingerprint != saved["fingerprint"]:
        warn(f"{was} may have changed since {path} was saved. It goes on from the saved state.")
    return policy


def write(path: files.FilePath, header: dict[str, Any], arrays: Arrays, overwrite: bool) -> None:
    """Save a state. Without `overwrite`, it may replace only one from which it has come."""
    text = json.dumps({"kind": _KIND, "format": FORMAT} | header, indent=1)
    with (
        files.writing(path, overwrite, lambda old: _is_ancestor(old, header["lineage"])) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
    ):
        with out.open(_HEADER, "w") as member:
            member.write(text.encode())
        for name, array in arrays.items():
            with out.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextlib.contextmanager
def opened(path: files.FilePath) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays, as this release would have written them.

    Any failure to make sense of them, here or in the caller's block, is blamed on the file.
    """
    path = files.as_path(path, "a learner's file")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > machine.total_memory():
                raise FastwalkError(f"{path} holds more than this machine's memory.")
            header = _header(archive)
            policy = header["policy"]
            if header["format"] != FORMAT or policy.get("layout", 1) > layout(policy["name"]):
                raise FastwalkError(f"{path} was saved by a later version of fastwalk. Upgrade.")
            if archive.testzip():
                raise ValueError("a checksum is wrong")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), False)
                for name in archive.namelist()
                if name != _HEADER
            }
        if not policy["plugin"]:
            for step in MIGRATIONS.get(policy["name"], [])[policy["layout"] - 1 :]:
                step(header, arrays)
        yield header, arrays
    except FastwalkError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise FastwalkError(f"can't read {path}: {error.strerror}.") from error
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own.
        raise FastwalkError(f"{path} isn't a whole file from Learner.save ({error}).") from error


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(archive.read(_HEADER))
    if header["kind"] != _KIND:
        raise ValueError("it is of another kind")
    if "lineage" not in header:  # Release 1.1 wrote none, so the file is named by its contents.
        checksums = str([member.CRC for member in archive.infolist()])
        name = hashlib.sha256(checksums.encode()).hexdigest()[:16]
        header["lineage"] = [(name, header["epoch"] + header["walks"])]
    return header


def _is_ancestor(path: files.FilePath, lineage: Lineage) -> bool:
    """Whether a file holds a state that this lineage has passed through."""
    try:
        with zipfile.ZipFile(path) as archive:
            name, progress = _header(archive)["lineage"][-1]
        return any(name == ancestor and progress <= reached for ancestor, reached in lineage)
    except Exception:  # Whatever can't be read as a learner's file is somebody else's.
        return False
