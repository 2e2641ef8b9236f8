"""Running experiments: tasks on threads or a cluster, into memory or a resumable file."""

from fastwalk.runner.running import run

__all__ = ["run"]
