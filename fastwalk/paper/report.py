"""The report: one HTML page that holds its figures, made from the sections saved in a folder."""

import base64
import collections
import json
import re
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2

from fastwalk import files
from fastwalk.errors import warn
from fastwalk.paper.estimates import CONFIDENCE
from fastwalk.paper.reproductions import REPRODUCTIONS
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import ClaimVerdict, Finding
from fastwalk.paper.workspace import Workspace
from fastwalk.plots import style

NAME = "report.html"


def save_section(workspace: Workspace, measured: Reproduction, findings: list[Finding]) -> None:
    """Keep its figure and findings, so that a later run of other sections can report it too."""
    record = workspace.folder / f"{measured.name}.json"
    record.unlink(missing_ok=True)  # a stop here mustn't leave old findings beside a new figure
    style.save(measured.draw(), record.with_suffix(".png"))
    section = {
        "quick": workspace.quick,
        "seed": workspace.seed,
        "version": metadata.version("fastwalk"),
        "sweeps": workspace.sweeps,
        "findings": [finding._asdict() for finding in findings],
    }
    with files.writing(record) as file:
        file.write(json.dumps(section, indent=2, ensure_ascii=False).encode())


def write(folder: Path) -> None:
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
    with files.writing(folder / NAME) as file:
        file.write(page.encode())


def _section(folder: Path, part: type[Reproduction]) -> dict[str, Any] | None:
    record = folder / f"{part.name}.json"
    if not record.exists():
        return None
    try:
        saved = json.loads(record.read_text("utf-8"))
        return {key: saved[key] for key in ("quick", "seed", "version", "sweeps")} | {
            "part": part,
            "folder": folder.name,
            "findings": [Finding(**finding) for finding in saved["findings"]],
            "picture": base64.b64encode(record.with_suffix(".png").read_bytes()).decode(),
        }
    except (OSError, ValueError, KeyError, TypeError):
        warn(f"{record} or its figure can't be read. Reproduce {folder.name} again to report it.")
        return None
