"""Memory and cores are those that apply to the process, not the host's."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastwalk import FastwalkError, machine, run
from tests.common import spawn

MB = 1 << 20

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these limits")


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Lays out /proc and /sys for a process on a host of 64 cores."""

    def lay_out(membership, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    return lay_out


def test_a_slurm_jobs_limits_bind_the_groups_below_it(system):
    files = {
        "slurm/job_7/memory.max": 200 * MB,
        "slurm/job_7/memory.high": "max",
        "slurm/job_7/memory.current": 150 * MB,
        "slurm/job_7/memory.stat": f"anon 1\nactive_file {30 * MB}\ninactive_file {70 * MB}",
        "slurm/job_7/cpu.max": "250000 100000",
        "slurm/job_7/task_0/memory.max": "max",
        "slurm/job_7/task_0/cpu.max": "max 100000",
        "slurm/job_8/memory.max": 1,
    }
    system("0::/slurm/job_7/task_0", files)
    assert (machine.total_memory(), machine.free_memory()) == (200 * MB, 150 * MB)
    assert machine.cores() == 3


def test_a_container_of_version_1_sees_its_own_group_at_the_top(system):
    files = {
        "memory/memory.limit_in_bytes": 100 * MB,
        "memory/memory.usage_in_bytes": 60 * MB,
        "memory/memory.stat": f"inactive_file 5\ntotal_inactive_file {20 * MB}",
        "cpu/cpu.cfs_quota_us": 50_000,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    system("4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc", files)
    assert (machine.total_memory(), machine.free_memory()) == (100 * MB, 60 * MB)
    assert machine.cores() == 1


def test_groups_without_limits_leave_the_hosts(system):
    files = {
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    system("4:memory:/\n2:cpu:/\n0::/", files)
    assert machine.total_memory() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert machine.cores() == 64


def test_threads_leave_room_under_ulimit_and_too_many_are_one_line(system, monkeypatch):
    system("0::/", {})
    monkeypatch.setattr("resource.getrlimit", lambda _: (4096 * MB, 4096 * MB))
    assert machine.cores() == 16

    def refuse(*_):
        raise RuntimeError("can't start new thread")

    with ThreadPoolExecutor(99) as executor, pytest.raises(FastwalkError, match="99 threads"):
        executor.submit = refuse
        run("ring", "ucb", epochs=20, seeds=2, executor=executor)


def test_a_run_past_ulimit_is_refused_in_one_line():
    import resource

    process = spawn(
        *("run", "ring", "-n", "3e6", "-T", 10, "--threads", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each would reserve address space
    )
    _, errors = process.communicate()
    assert errors.startswith("Error: this run needs 4.") and errors.count("\n") == 1
