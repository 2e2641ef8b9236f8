"""Compiled kernels on disk, a file each. Whatever goes wrong here only costs a compilation.

A file's name is a digest of all that shaped its code, so a stale one is never asked for. Numba's
own cache can't serve: it notices edits only to the file that defines a kernel, fails on a damaged
file, and shares an index between processes without a lock.
"""

import contextlib
import functools
import hashlib
import os
import uuid
from pathlib import Path

MOST_FILES = 2_000  # about 100 MB. Every edit of a plug-in adds some, so the oldest must go.

# The modules that define compiled code, or constants and options that it uses. Only the parts that
# close over hooks depend on the rules.
ENGINE = (
    *("arrays.py", "rng.py", "jit/*.py", "strategies/*.py"),
    *("engine/**/*.py", "samples.py"),
)
RULES = ("policies/*.py",)

_SUFFIX = ".kernel"


def file_for(folder: Path, key: str) -> Path:
    return folder / (
        hashlib.sha256(f"{sources_digest(ENGINE)} {key}".encode()).hexdigest() + _SUFFIX
    )


def read(file: Path) -> bytes | None:
    """What was written, unless that is missing or no longer whole."""
    try:
        stored = file.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(file: Path, content: bytes) -> None:
    draft = file.with_name(f"{uuid.uuid4().hex}{_SUFFIX}")
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        files = list(file.parent.glob(f"*{_SUFFIX}"))
        if len(files) > MOST_FILES:
            for old in sorted(files, key=os.path.getmtime)[: len(files) - MOST_FILES * 3 // 4]:
                old.unlink()


@functools.cache
def sources_digest(patterns: tuple[str, ...]) -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for pattern in patterns:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
