"""The CUDA back end: a thread for each seed. CUDA itself is imported only when asked for."""

import functools
import importlib
from types import ModuleType

import numpy as np

from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError


def refuse_unsupported(job: Job) -> None:
    """The card runs a seed's epochs in strict turns, on one graph, to the horizon."""
    experiment = job.experiment
    unsupported = {
        "--delay": experiment.delay > 0,
        "--batch": experiment.batch > 1,
        "--then": bool(experiment.then),
        f"{job.policy.name}, which stops early": "stop" in job.policy_hooks,
        f"{job.policy.name}, which is ordinary Python": job.is_ordinary,
    }
    for name in filter(unsupported.get, unsupported):
        raise FastwalkError(f"--device cuda can't run {name}. Use --device cpu.")
    driver()


def driver() -> ModuleType:
    """Return the module `card`, or say what this machine lacks."""
    try:
        card = _import_card()
    except ImportError as error:
        raise FastwalkError(
            f"--device cuda needs the CUDA extra ({error}). Install or update it with: "
            'pip install --upgrade "fastwalk[cuda]"'
        ) from error
    if not card.cuda.is_available():
        raise FastwalkError(
            "--device cuda found no NVIDIA GPU with a working driver. Check that nvidia-smi lists "
            "one, or use --device cpu."
        )
    return card


@functools.cache
def _import_card() -> ModuleType:
    from unittest import mock

    # As it loads, this module of numba-cuda's looks up an alias that NumPy 2.5 removed.
    with mock.patch.object(np, "row_stack", np.vstack, create=True):
        importlib.import_module("numba.cuda.np.arrayobj")
    return importlib.import_module("fastwalk.engine.cuda.card")
