"""The memory and cores that this process may really use.

A batch job or a container has only a part of its host. That part is set by the process's control
groups, of version 1 or 2, by its affinity and by its resource limits (`ulimit`).
"""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")  # under which /proc and /sys are found
# A thread reserves about a quarter of this, for its stack and heap, and that counts under `ulimit`.
_THREAD_BYTES = 256 << 20

# For each version of control groups: the files that hold a limit and the use, and the prefix of
# those lines of memory.stat that count the groups below too.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def cores() -> int:
    """How many threads can run at once."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for group in _groups(ROOT, "cpu"):
        allowed = _numbers(group / "cpu.max") or (
            _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        )
        if len(allowed) == 2 and min(allowed) > 0:
            count = min(count, math.ceil(allowed[0] / allowed[1]))
    for limit, _ in _resource_limits():
        count = min(count, max(1, limit // _THREAD_BYTES))
    return count


def total_memory() -> int:
    """The most bytes that this process could ever hold."""
    return min(limit for limit, _ in _memory_limits())


def free_memory() -> int:
    """The bytes that this process can still allocate."""
    return max(0, min(limit - used for limit, used in _memory_limits()))


def has_free(size: int) -> bool:
    """Return whether so many bytes are free. For a small size, the system isn't even asked."""
    return size <= 16 << 20 or size <= free_memory()


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit that applies, with how much of it is in use."""
    import psutil

    host = psutil.virtual_memory()
    yield host.total, host.total - host.available

    for group in _groups(ROOT, "memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            for limit in _numbers(group / limit_file):
                # A group is charged for cached files, but those give way when memory is needed.
                words = _text(group / "memory.stat").split()
                counts = dict(zip(words[::2], words[1::2], strict=False))
                cached = sum(int(counts.get(f"{prefix}{x}active_file", 0)) for x in ("", "in"))
                yield limit, max(0, sum(_numbers(group / use_file)) - cached)

    for limit, use in _resource_limits():
        yield limit, getattr(psutil.Process().memory_info(), use)


def _resource_limits() -> Iterator[tuple[int, str]]:
    """Each limit on memory that `ulimit` has set, with psutil's name for what it limits."""
    if sys.platform == "linux":  # Other systems don't enforce these.
        import resource

        for kind, use in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit, use


@functools.cache
def _groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's control group and of those above it, whose limits bind it too.

    Slurm, for one, puts its limit on the job's group, and runs the process in a group below.
    """
    folders = []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            top = root / "sys/fs/cgroup" / (controller if controllers else "")
            own = Path(name.lstrip("/"))
            # In a container the top folder is the process's own group, and the others are absent.
            folders += [top / part for part in (own, *own.parents) if (top / part).is_dir()]
    return folders


def _numbers(path: Path) -> list[int]:
    """The numbers in a file. There are none if it is absent, or says "max" or -1 for no limit."""
    words = _text(path).split()
    return list(map(int, words)) if all(map(str.isdigit, words)) else []


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
