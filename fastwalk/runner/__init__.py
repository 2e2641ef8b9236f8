"""Running experiments: tasks on threads or a cluster, into memory or a resumable file."""
