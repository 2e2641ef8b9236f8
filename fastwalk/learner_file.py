"""A learner's file: a ZIP archive of `learner.json` and of NumPy arrays, with no pickle in it.

The arrays of the policy's state are named by their fields, as in `state/means.count`. Numbers and
read-only arrays in a state follow from the parameters, and aren't stored.
"""

import json
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwalk import files, machine
from fastwalk.errors import FastwalkError, warn
from fastwalk.policies import Policy, load_policy

Arrays = dict[str, NDArray[Any]]

FORMAT = 1

Migration = Callable[[dict[str, Any], Arrays], None]
MIGRATIONS: dict[str, list[Migration]] = {}
"""By a built-in's name, the steps from each layout of its state to the next. The first layout is 1.

A release that changes a built-in's arrays, what they mean, or its parameters appends a step, which
edits the header and the arrays in place. `tests/learner/test_file.py` fails until it does.
"""

_HEADER = "learner.json"
_KIND = "fastwalk learner"


def layout(name: str) -> int:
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
    """All of a built-in's parameters are kept, so that a new default changes nothing."""
    if policy.is_plugin():
        own: dict[str, Any] = {"described": policy.describe(), "fingerprint": policy.fingerprint}
    else:
        own = {"parameters": policy.parameters, "layout": layout(policy.name)}
    return {"name": policy.name, "plugin": policy.is_plugin()} | own


def policy_of(saved: dict[str, Any], given: Any, path: object) -> Policy[Any]:
    """A file can name only a built-in. A plug-in must come from the caller."""
    if saved["plugin"] and given is None:
        raise FastwalkError(
            f"{path} holds the state of the plug-in {saved['described']}, and a file runs no code. "
            f'Name it: Learner.load(path, policy="file.py:{saved["described"]}").'
        )
    if saved["plugin"]:
        policy, was = load_policy(given), saved["described"]
    else:
        if not all(letter.isalnum() or letter == "-" for letter in saved["name"]):
            raise ValueError("its policy has no built-in's name")
        policy = load_policy(saved["name"], parameters=saved["parameters"])
        was = policy.describe()
    if given is not None and (now := load_policy(given).describe()) != was:
        raise FastwalkError(f"{path} holds the state of {was}, not of {now}.")
    if saved["plugin"] and policy.fingerprint != saved["fingerprint"]:
        warn(f"{was} may have changed since {path} was saved. It goes on from the saved state.")
    return policy


def write(path: files.FilePath, header: dict[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"kind": _KIND, "format": FORMAT} | header, indent=1)
    with (
        files.writing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
    ):
        with out.open(_HEADER, "w") as member:
            member.write(text.encode())
        for name, array in arrays.items():
            with out.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: files.FilePath) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays, as this release would have written them."""
    path = files.as_path(path, "a learner's file")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > machine.total_memory():
                raise FastwalkError(f"{path} holds more than this machine's memory.")
            header = json.loads(archive.read(_HEADER))
            if header["kind"] != _KIND:
                raise ValueError("it is of another kind")
            if header["format"] != FORMAT:
                raise _from_later(path)
            if archive.testzip():
                raise ValueError("a checksum is wrong")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), False)
                for name in archive.namelist()
                if name != _HEADER
            }
        policy = header["policy"]
        if not policy["plugin"]:
            if policy["layout"] > layout(policy["name"]):
                raise _from_later(path)
            for step in MIGRATIONS.get(policy["name"], [])[policy["layout"] - 1 :]:
                step(header, arrays)
    except FastwalkError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise FastwalkError(f"can't read {path}: {error.strerror}.") from error
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own.
        raise damaged(path, error) from error
    return header, arrays


def damaged(path: object, cause: Exception) -> FastwalkError:
    return FastwalkError(f"{path} isn't a whole file from Learner.save ({cause}).")


def _from_later(path: object) -> FastwalkError:
    return FastwalkError(f"{path} was saved by a later version of fastwalk. Upgrade to open it.")
