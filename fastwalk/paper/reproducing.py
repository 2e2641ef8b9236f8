"""`reproduce`: run the reproductions, and report on them."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fastwalk import files, specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.paper import report
from fastwalk.paper.reproductions import REPRODUCTIONS
from fastwalk.paper.workspace import Workspace
from fastwalk.plots import style
from fastwalk.results.disk import sole_writer
from fastwalk.runner.options import Execution

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from distributed import Client


def reproduce(
    names: str | Iterable[str] = (),
    *,
    out: str | os.PathLike[str],
    quick: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: "Executor | Client | None" = None,
    device: str = "cpu",
    progress: bool = True,
) -> "pd.DataFrame":
    """Put the paper to the test, and write `report.html` in the folder `out`.

    `names` are any of "figure1", "figure2", "theorem1" to "theorem7" and "errata", or all of them.
    `quick` runs fewer seeds and epochs. A folder that holds earlier results is resumed, and its
    report keeps the sections that weren't run again. The other options are those of `run`.

    Returns a row for each claim: `reproduction`, `claim`, `says`, `measured`, `rule`, `verdict`.
    """
    import pandas as pd

    chosen, seed = _chosen(names), specs.count(seed, "seed", least=0)
    execution: dict[str, Any] = {
        "overwrite": overwrite,
        "threads": threads,
        "scheduler": scheduler,
        "executor": executor,
        "device": device,
        "progress": progress,
    }
    Execution(**execution)  # its checks, before there is a folder to leave behind
    folder = files.as_path(out, "the report's folder")
    if folder.exists() and not folder.is_dir():
        raise FastwalkError(f"{folder} is a file. Name a folder for the report and its results.")
    folder.mkdir(parents=True, exist_ok=True)

    rows = []
    parts = [(name, part) for name in chosen for part in REPRODUCTIONS[name]]
    with sole_writer(folder / report.NAME):
        for place, (name, part) in enumerate(parts, 1):
            if progress:
                print(f"[{place}/{len(parts)}] {part.title}", file=sys.stderr, flush=True)
            workspace = Workspace(folder / name, quick, seed, execution)
            workspace.folder.mkdir(exist_ok=True)
            measured = part.measure(workspace)
            findings = measured.findings()
            with style.style():
                report.save_section(workspace, measured, findings)
            report.write(folder)
            rows += [{"reproduction": name} | finding._asdict() for finding in findings]
    return pd.DataFrame(rows).astype(str)


def _chosen(names: str | Iterable[str]) -> list[str]:
    """In the paper's order, however they were spelt: `theorem1`, `Theorem 1` or `theorem-1`."""
    wanted = set()
    for name in [names] if isinstance(names, str) else names:
        key = "".join(filter(str.isalnum, str(name).lower()))
        if key not in REPRODUCTIONS:
            raise unknown("reproduction", str(name), REPRODUCTIONS)
        wanted.add(key)
    return [name for name in REPRODUCTIONS if name in wanted or not wanted]
