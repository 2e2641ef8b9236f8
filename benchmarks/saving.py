"""What saving a block under way costs, as a share of the time that it runs between saves."""

import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, Report
from fastwalk.engine.simulation import Simulation
from fastwalk.runner.saving import SavedStates
from fastwalk.runner.sweeps import read_sweep
from fastwalk.runner.tasks import Task, block_width

_GRAPHS = "ring", "ring:nodes=200000"


def measure() -> Report:
    report: Report = []
    for graph in _GRAPHS:
        (job,), _ = read_sweep({"graphs": graph, "policies": "ucb", "epochs": 10**9})
        seeds = range(block_width(job, 1) or 1)
        task, simulation = (
            Task(job, 0, seeds, seeds, 801, graph, len(seeds)),
            Simulation(job, seeds),
        )
        simulation.advance()
        with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be memory
            saves, saving, running = SavedStates(Path(folder) / "out.h5"), 0.0, 0.0
            for _ in range(3):
                running, began = running + task.turn_seconds, time.perf_counter()
                saves.save(task, simulation.state())
                saving += time.perf_counter() - began
        megabytes = sum(array.nbytes for array in simulation.state().values()) / 1e6
        name = f"Saving {megabytes:.3g} MB of state"
        report += [
            Figure(f"{name}: share of the run", 100 * saving / running, "%", at_most=2),
            Figure(f"{name}: time between saves", task.turn_seconds, "s"),
        ]
    return report
