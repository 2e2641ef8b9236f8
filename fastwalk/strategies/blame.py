"""Failures in a user's code, retold in a line that points at it."""

import contextlib
import linecache
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

from fastwalk.errors import FastwalkError

_NOT_USERS = (
    str(Path(__file__).parents[1]),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *("<frozen", "<string>", "numpy/"),
)


def place(file: str, line: int | None) -> str:
    """`file:line`, with the code that stands there."""
    code = linecache.getline(file, line or 0).strip()
    return f"{file}:{line}" + (f" (`{code}`)" if code else "")


@contextlib.contextmanager
def blaming(who: str) -> Iterator[None]:
    """Turn an exception that passed through a user's code into a FastwalkError."""
    try:
        yield
    except FastwalkError:
        raise
    except SyntaxError as error:
        raise FastwalkError(f"{place(who, error.lineno)}: {error.msg}.") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_USERS)]
        if not theirs:
            raise
        frame = theirs[-1]
        raise FastwalkError(
            f"{who} failed in {frame.name}, at {place(frame.filename, frame.lineno)}: "
            f"{type(error).__name__}: {error}"
        ) from error
