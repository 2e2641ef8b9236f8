"""`reproduce` runs the reproductions, and reports on them in a page that holds its figures."""

import base64
import collections
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib

from fastwalk import files
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.paper import adversarial, figures, stochastic
from fastwalk.paper.lemmas import lemma1, lemma3, lemma4, propositions
from fastwalk.paper.reproduction import Workspace
from fastwalk.paper.verdicts import CONFIDENCE, ClaimVerdict, Finding
from fastwalk.plots import style
from fastwalk.results.writer import sole_writer
from fastwalk.runner.options import Execution, Sampling, takes

if TYPE_CHECKING:
    import pandas as pd


NAME = "report.html"

# How a report and a section's findings begin, by which they are told from other people's files.
_OPENING = re.compile(
    rb'<!doctype html>.*<title>Random Walk Bandits, put to the test</title>|\{\n  "quick": ', re.S
)

Reproduction = Callable[[Workspace], Iterator[Finding]]

# By the name that a user asks for, which is also their folder.
REPRODUCTIONS: dict[str, list[Reproduction]] = {
    "figure1": [figures.figure1],
    "figure2": [figures.figure2],
    "theorem1": [stochastic.theorem1],
    "theorem2": [stochastic.theorem2],
    "theorem3": [stochastic.theorem3],
    "theorem4": [stochastic.theorem4],
    "theorem5": [stochastic.theorem5],
    "theorem6": [adversarial.theorem6],
    "theorem7": [adversarial.theorem7],
    "errata": [adversarial.algorithm3, propositions, lemma1, lemma3, lemma4],
}


@takes(["seed", "overwrite", "threads", "scheduler", "executor", "device", "progress"])
def reproduce(
    names: str | Iterable[str] = (), *, out: files.FilePath, quick: bool = False, **options: Any
) -> "pd.DataFrame":
    """Put the paper to the test, and write `report.html` in the folder `out`.

    `names` are any of "figure1", "figure2", "theorem1" to "theorem7" and "errata", or all of them.
    `quick` runs fewer seeds and epochs. A folder that holds earlier results is resumed, and its
    report keeps the sections that weren't run again.

    Returns a row for each claim: `reproduction`, `claim`, `says`, `measured`, `rule`, `verdict`.
    """
    import pandas as pd

    chosen, seed = _chosen(names), Sampling.read(options).seed
    options.pop("seed", None)
    execution = Execution.read(options)  # checked before there is a folder to leave behind
    folder = files.as_path(out, "the report's folder")
    if folder.exists() and not folder.is_dir():
        raise FastwalkError(f"{folder} is a file. Name a folder for the report and its results.")
    folder.mkdir(parents=True, exist_ok=True)

    rows = []
    parts = [(name, part) for name in chosen for part in REPRODUCTIONS[name]]
    with sole_writer(folder / NAME):
        _check_outputs(folder, parts, execution.overwrite)
        for place, (name, part) in enumerate(parts, 1):
            if execution.progress:
                print(f"[{place}/{len(parts)}] {_paragraphs(part)[0]}", file=sys.stderr, flush=True)
            findings = _run(part, Workspace(folder / name, quick, seed, options))
            _write(folder, execution.overwrite)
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


def _check_outputs(folder: Path, parts: list[tuple[str, Reproduction]], overwrite: bool) -> None:
    """Refuse, before any work, to replace a file that no reproduction wrote."""
    report = folder / NAME

    def is_figure(path: Path) -> bool:
        # Those of release 1 have no seal, but its report holds them.
        return style.is_ours(path) or base64.b64encode(path.read_bytes()) in report.read_bytes()

    files.check_output(report, overwrite, _is_own)
    for name, part in parts:
        if (folder / name).exists():
            files.check_output(folder / name / f"{part.__name__}.json", overwrite, _is_own)
            files.check_output(folder / name / f"{part.__name__}.png", overwrite, is_figure)


def _is_own(path: Path) -> bool:
    with path.open("rb") as file:
        return _OPENING.match(file.read(250)) is not None


def _paragraphs(part: Reproduction) -> list[str]:
    """A reproduction's title, what it is about, and its caption."""
    return (inspect.getdoc(part) or part.__name__).split("\n\n")


def _run(part: Reproduction, workspace: Workspace) -> list[Finding]:
    """Run it, and save its figure and findings so that a later run can report them too."""
    workspace.folder.mkdir(exist_ok=True)
    record = workspace.folder / f"{part.__name__}.json"
    # The figures' text is written for a web page, not for LaTeX.
    with matplotlib.rc_context({"text.usetex": False}), style.style():
        findings = list(part(workspace))
        record.unlink(missing_ok=True)  # a stop here mustn't leave old findings beside a new figure
        style.save(workspace.axes[0], record.with_suffix(".png"), overwrite=True)
    section = {
        "quick": workspace.quick,
        "seed": workspace.seed,
        "version": metadata.version("fastwalk"),
        "sweeps": workspace.sweeps,
        "findings": [finding._asdict() for finding in findings],
    }
    with files.writing(record) as file:
        file.write(json.dumps(section, indent=2, ensure_ascii=False).encode())
    return findings


def _write(folder: Path, overwrite: bool) -> None:
    """Write the report from the sections that are saved in the folder."""
    sections, missing = [], []
    for name, parts in REPRODUCTIONS.items():
        found = [section for part in parts if (section := _section(folder / name, part))]
        sections += found
        missing += [name] * (len(found) < len(parts))
    counts = collections.Counter(f.verdict for section in sections for f in section["findings"])

    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["slug"] = lambda text: re.sub(r"\W+", "-", text.lower()).strip("-")
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    page = templates.from_string(template).render(
        sections=sections,
        missing=missing,
        counts={verdict: counts[verdict] for verdict in ClaimVerdict},
        confidence=f"{CONFIDENCE:.1%}",
    )
    with files.writing(folder / NAME, overwrite, _is_own) as file:
        file.write(page.encode())


def _section(folder: Path, part: Reproduction) -> dict[str, Any] | None:
    record = folder / f"{part.__name__}.json"
    if not record.exists():
        return None
    try:
        saved = json.loads(record.read_text("utf-8"))
        return {key: saved[key] for key in ("quick", "seed", "version", "sweeps")} | {
            "name": part.__name__,
            "text": _paragraphs(part),
            "folder": folder.name,
            "findings": [Finding(**finding) for finding in saved["findings"]],
            "picture": base64.b64encode(record.with_suffix(".png").read_bytes()).decode(),
        }
    except (OSError, ValueError, KeyError, TypeError):
        warn(f"{record} or its figure can't be read. Delete both, and reproduce {folder.name}.")
        return None
