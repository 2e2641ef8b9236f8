"""`python -m benchmarks`: measure, print the tables, and write them and a chart to out/."""

import importlib
import os
import platform
import shutil
import sys
from importlib.metadata import version

import click

from benchmarks import chart, pages
from benchmarks.figures import Figure, Report

SECTIONS = (
    *("splitting", "precision", "coverage", "identify", "answers", "rings", "policies", "steps"),
    *("growth", "sweeps", "saving", "analysis", "fit_log", "learner", "regret", "gpu"),
)
OUT = pages.CHECKOUT / "out"


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--docs", is_flag=True, help="Put the figures with a target in the docs too.")
def main(sections: tuple[str, ...], docs: bool) -> None:
    """Run the benchmarks, or those named. The exit status is 1 if a target is missed."""
    machine = (
        f"Measured on {os.cpu_count()} cores of an {pages.processor()}, with Python "
        f"{platform.python_version()}, Numba {version('numba')} and NumPy {version('numpy')}."
    )
    texts, reports = {"machine": machine}, dict[str, Report]()
    for name in sections or SECTIONS:
        click.echo(f"## {name}\n")
        if report := importlib.import_module(f"benchmarks.{name}").measure():
            reports[name], texts[name] = report, pages.markdown(report)
            click.echo(f"{texts[name]}\n")
            if docs:
                _publish(name, report, machine)

    OUT.mkdir(exist_ok=True)
    whole = "\n".join(f"## {name}\n\n{text}\n" for name, text in texts.items())
    (OUT / "bench.md").write_text(whole, "utf-8")
    chart.draw(reports, OUT / "bench.png")
    if docs and {"rings", "growth"} <= reports.keys():
        shutil.copy(OUT / "bench.png", pages.CHECKOUT / "docs" / "performance.png")

    parts = (part for report in reports.values() for part in report)
    missed = [part.name for part in parts if isinstance(part, Figure) and not part.met]
    click.echo(f"The tables and the chart are in {OUT}.")
    click.echo("\n".join(f"Missed: {name}" for name in missed) or "Every target was met.")
    sys.exit(bool(missed))


def _publish(section: str, report: Report, machine: str) -> None:
    pages.write("performance.md", "machine", machine)
    pages.write("performance.md", section, pages.targets(report))
    if section == "splitting":
        pages.write("../README.md", "headline", pages.headline(report))


if __name__ == "__main__":
    main()
