"""The manual's examples, and a reader who follows a page from top to bottom.

The tests follow a slow page with few seeds and short horizons. `python -m tests.docs` follows the
one that shows its output as it is written, and fails unless each command prints just that.
"""

import contextlib
import re
import shlex
import tempfile
from glob import glob
from pathlib import Path

from click.testing import CliRunner

from fastwalk.cli import main

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]

# Other tests stand in for these commands, which install something or need a cluster or a card.
ELSEWHERE = r"make |pip |dask |sbatch |.*--scheduler|.*--device cuda"
MOST = {"epochs": 3_000, "seeds": 32}


def blocks(page, language):
    text = (DOCS / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(page, quickly):
    """Do all that a page says, in the current folder. What it shows is checked unless `quickly`."""
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    Path("examples").symlink_to(DOCS.parent / "examples")
    for before, language, code in re.findall(r"(?ms)(.*?)^```(\w+)\n(.*?)^```", text):
        code = _shrunk(code) if quickly else code
        if saved := re.search(r"(?s)Save\s+this.*?as\s+`(.+?)`", before.strip().split("\n\n")[-1]):
            Path(saved[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "toml":
            raise AssertionError(f"no command can read this sweep, since it has no name:\n{code}")
        elif language in ("sh", "console"):
            for command, shown in _steps(language, code):
                printed = _run(command, quickly, fails=shown.startswith("Error"))
                if not quickly:
                    assert _shows(shown, printed), f"{command}\nprints:\n{printed}"
                    assert "markdown" not in command or printed in text, printed


def _steps(language, code):
    """Each command, with what the page shows of its output."""
    code = code.replace("\\\n", "")
    if language == "console":
        return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", code)[1:]]
    return [(line, "") for line in code.splitlines()]


def _run(command, quickly, fails):
    if command.startswith("sbatch "):
        script = Path(command.split()[1]).read_text("utf-8").replace("\\\n", "")
        line = re.search(r"exec (.*)", script)[1].replace("$SLURM_CPUS_PER_TASK", "1")
        for index in range(int(re.search(r"--array=0-(\d+)", script)[1]) + 1):
            _run(line.replace("$SLURM_ARRAY_TASK_ID", str(index)), quickly, fails)
    if re.match(ELSEWHERE, command):
        return ""
    program, *typed = shlex.split(command.partition(" > ")[0], comments=True)
    assert program == "fastwalk", command
    words = [match for word in typed for match in sorted(glob(word)) or [word]]  # noqa: PTH207
    if quickly and words[0] in ("run", "replay", "identify", "tune"):
        words[1:1] = ["-T", str(MOST["epochs"]), "-n", str(MOST["seeds"])]  # A later one wins.
    if quickly and words[0] == "reproduce":
        words = ["reproduce", "figure2", "--quick", *words[-2:]]
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code == fails, f"{command}\n{done.output}"
    return done.stdout if "markdown" in words else done.output


def _shrunk(code):
    code = code.replace("--array=0-15", "--array=0-2").replace("/16", "/3")
    for name, flag in ("epochs", "-T"), ("seeds", "-n"):

        def capped(found, most=MOST[name]):
            return f"{found[1]}{min(int(float(found[2])), most)}"

        code = re.sub(rf"({flag} |\b{name}\"?(?:=| = |: ))(\d[\d_e]*)", capped, code)
    return code


def _shows(shown, printed):
    """Whether a page shows what was printed. A line of three dots stands for any lines."""
    pattern = ".*".join(map(re.escape, (shown or "...\n").split("...\n")))
    return re.fullmatch(pattern, re.sub(r"(?m) +$", "", printed), re.DOTALL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        follow(DOCS / "idea-to-paper.md", quickly=False)
