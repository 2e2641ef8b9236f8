"""Where a reproduction runs its experiments, and at what scale."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from fastwalk import files
from fastwalk.results import Results
from fastwalk.runner.sweeps import sweep

T = TypeVar("T")


@dataclass(frozen=True)
class Workspace:
    folder: Path
    quick: bool = False
    seed: int = 0
    execution: Mapping[str, Any] = field(default_factory=dict)  # the options of `sweep`
    sweeps: list[dict[str, Any]] = field(default_factory=list)  # what it has run, for the report

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def sweep(self, name: str, **grid: Any) -> Results:
        """Write an ordinary sweep file, and run it into the results file beside it.

        Quick sweeps have files of their own, so that neither scale's seeds count in the other.
        """
        spec = self.folder / f"{name}{'-quick' * self.quick}.toml"
        out = spec.with_suffix(".h5")
        lines = [f"# fastwalk sweep {spec.name} -o {out.name}"]
        for key, value in (grid | {"seed": self.seed}).items():
            # JSON's text, numbers and lists are TOML's too.
            text = json.dumps(value)
            lines.append(f"{key} = {text if len(text) < 80 else json.dumps(value, indent=4)}")
        with files.writing(spec) as file:
            file.write("\n".join([*lines, ""]).encode())
        results = sweep(spec, out=out, **self.execution)
        self.sweeps.append({"file": out.name, "experiments": len(results), "seeds": results.seeds})
        return results
