"""The rule for every output: it never replaces an input, and it appears whole or not at all.

A reader of a user's file calls `note_input`. A writer calls `check_output` before its work, and
writes inside `writing`. Within `one_command`, whichever of the two comes second finds the clash.

Unless `overwrite` is set, an output replaces only its own earlier self, which `is_own` recognises.
"""

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fastwalk.errors import FastwalkError

FilePath: TypeAlias = str | os.PathLike[str]
IsOwn: TypeAlias = Callable[[Path], bool]

# How a file system says that it has no such operation.
UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)

# The inputs of the running command, and by their places the outputs that it has yet to write.
_uses: ContextVar[tuple[set[Path], dict[Path, Path]] | None] = ContextVar("uses", default=None)


@contextlib.contextmanager
def one_command() -> Iterator[None]:
    """Keep what is read in here from being written in here. A nested call is part of it."""
    token = _uses.set(_uses.get() or (set(), {}))
    try:
        yield
    finally:
        _uses.reset(token)


def as_path(path: object, what: str) -> Path:
    """Return what a caller gave as the path of `what`, such as "a results file"."""
    if not isinstance(path, str | os.PathLike):
        raise FastwalkError(f"{what} is named by one path, not by a {type(path).__name__}.")
    if "\0" in str(path):
        raise FastwalkError(f"{what} can't have a NUL character in its name.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on an unknown ~user)


def note_input(path: FilePath) -> None:
    """Keep this command's outputs away from a file that it reads."""
    inputs, outputs = _uses.get() or (set(), {})
    for output in outputs.values():
        _refuse_input(output, [path])
    inputs.add(Path(path).absolute())


def check_output(path: FilePath, overwrite: bool = True, is_own: IsOwn | None = None) -> Path:
    """Refuse a path that can't or mustn't be written. Returns the place that it really names.

    `is_own` is asked about a file that is already there, unless that is empty or is a pipe.
    """
    path = as_path(path, "an output")
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        place = path.resolve()
        if not place.parent.is_dir():
            folder = place.parent if path.is_symlink() else path.parent
            raise FastwalkError(f"can't write {path}: there is no folder {folder}.") from None
        return place
    except OSError as error:
        raise _unwritable(path, error) from None
    if stat.S_ISDIR(found.st_mode):
        raise FastwalkError(f"{path} is a folder. Name a file.")
    regular = stat.S_ISREG(found.st_mode)  # A terminal may well be both read and written.
    if regular and (uses := _uses.get()):
        inputs, outputs = uses
        _refuse_input(path, [*inputs, *_loaded_modules(path)])
        outputs[path.resolve()] = path
    if not overwrite and is_own is None:
        raise FastwalkError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    if not overwrite and is_own and regular and found.st_size and not _recognises(is_own, path):
        raise FastwalkError(
            f"{path} exists, and isn't an earlier version of this output. Choose another name, "
            "move it away, or replace it with --overwrite."
        )
    return path.resolve() if regular else path


@contextlib.contextmanager
def writing(
    path: FilePath, overwrite: bool = True, is_own: IsOwn | None = None
) -> Iterator[BinaryIO]:
    """Give a file to fill, which takes the place of `path` only if all goes well."""
    place = check_output(path, overwrite, is_own)
    draft = place.with_name(f".fastwalk-{os.urandom(8).hex()}.draft")
    try:
        if place.exists() and not place.is_file():  # a pipe or a device can only be written into
            with place.open("wb") as file:
                yield file
            return
        check_not_read_only(place)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                sync(file.fileno())
            put_in_place(draft, place)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error) from None


def starts_with(path: Path, opening: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(opening)) == opening


def check_not_read_only(path: Path) -> None:
    """Refuse a read-only file, which a rename would replace regardless."""
    if path.exists() and not os.access(path, os.W_OK):
        raise FastwalkError(f"{path} is read-only. Choose another file.")


def put_in_place(draft: Path, place: Path) -> None:
    """Rename a synced `draft`, so that the new name outlasts a power cut."""
    with contextlib.suppress(OSError):  # there is no older file, or the file system has no modes
        shutil.copymode(place, draft)
    draft.replace(place)
    if uses := _uses.get():
        uses[1].pop(place, None)  # The command may read what it has written.
    try:
        folder = os.open(place.parent, os.O_RDONLY)
    except PermissionError:  # as on Windows, or in a folder that may be written but not listed
        return
    try:
        sync(folder)
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.EBADF):  # Not all can sync a folder.
            raise
    finally:
        os.close(folder)


def sync(descriptor: int) -> None:
    """Wait until what was written is on the disk."""
    if sys.platform == "darwin":  # there fsync leaves the data in the drive's own cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                raise
    os.fsync(descriptor)


def _recognises(is_own: IsOwn, path: Path) -> bool:
    try:
        return is_own(path)
    except OSError:
        return False


def _refuse_input(output: Path, inputs: Iterable[FilePath]) -> None:
    """Refuse an output that is one of these files, under any name or link."""
    for path in inputs:
        if os.path.exists(path) and output.exists() and output.samefile(path):  # noqa: PTH110
            raise FastwalkError(f"{output} is the input itself. Name another output.")


def _loaded_modules(output: Path) -> list[str]:
    """Return the modules that an output could be. Plug-ins and what they import are inputs too."""
    if ".py" not in (output.suffix.lower(), output.resolve().suffix.lower()):
        return []
    modules = list(sys.modules.values())
    return [getattr(module, "__dict__", {}).get("__file__") or "" for module in modules]


def _unwritable(path: FilePath, error: OSError) -> FastwalkError:
    return FastwalkError(f"can't write {path}: {error.strerror or error}.")
