"""No output replaces an input, each appears whole, and mistakes get one line."""

import errno
import io
import os
import stat
import sys
import types
from pathlib import Path

import pytest

import fastwalk
from fastwalk import FastwalkError, FastwalkWarning, files
from fastwalk.cli import main
from tests.common import GRAPH, PLUG_IN, cli

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")

INPUTS = {
    "site.csv": GRAPH,
    "site.svg": GRAPH,
    "counts.csv": "source,target,weight\na,b,3\nb,a,1\n",
    "entries.txt": "a\nb\n",
    "lengths.csv": "1\n0.5\n",
    "log.csv": "path,count\na > b,40\nb,40\n",
    "mine.py": PLUG_IN,
    "grid.toml": """
        graphs = "site.csv"
        logs = "log.csv"
        policies = "mine.py:Fixed"
        playable_file = "entries.txt"
    """,
}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    Path("link.csv").symlink_to("site.csv")
    yield
    assert {name: Path(name).read_text() for name in INPUTS} == INPUTS


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize(
    "line",
    [
        "run site.csv -o site.csv",
        "run site.csv -o link.csv",
        "run counts.csv:weights=count,exit=link -o counts.csv",
        "run site.csv --playable-file entries.txt -o entries.txt",
        "run ring -p mine.py:Fixed -o mine.py",
        "run ring -a schedule:file=lengths.csv -o lengths.csv",
        *(f"sweep grid.toml -o {name}" for name in ("grid.toml", "site.csv", "log.csv")),
        *(f"sweep grid.toml -o {name}" for name in ("mine.py", "entries.txt")),
        "sample link.csv -o site.csv",
        "sample site.svg --plot site.svg",
        "fit log.csv -o log.csv",
        "replay log.csv -o ./log.csv",
        "merge site.csv -o site.csv",
    ],
)
def test_no_command_replaces_an_input_or_advises_it(inputs, line):
    for more in [], ["--overwrite"]:
        errors = cli(*line.split(), *more).stderr
        assert "is the input itself" in errors and "overwrite" not in errors


@pytest.mark.parametrize(
    "line", ["inspect site.svg --plot", "rank site.svg --plot", "plot site.svg -o"]
)
def test_no_picture_replaces_an_input(inputs, line):
    assert "is the input itself" in cli(*line.split(), "site.svg").stderr


def test_the_rule_holds_for_one_call_in_python(inputs):
    with pytest.raises(FastwalkError, match="input itself"):
        fastwalk.run("site.csv", out="site.csv", overwrite=True)
    with pytest.raises(FastwalkError, match="input itself"):
        fastwalk.sweep("grid.toml", out="mine.py", overwrite=True)
    fastwalk.write_graph(fastwalk.read_graph("site.csv"), "copy.csv")
    fastwalk.write_graph(fastwalk.read_graph("copy.csv"), "copy.csv", overwrite=True)


def test_two_outputs_need_two_names(inputs):
    assert "two outputs" in cli("sample", "ring", "-o", "a.svg", "--plot", "./a.svg").stderr


@pytest.mark.parametrize("command", ["sample", "plot"])
def test_a_failed_write_leaves_the_older_file(tmp_path, swept, monkeypatch, command):
    old = tmp_path / "old.svg"
    old.write_text("as it was")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    words = ("ring", "-n", 9) if command == "sample" else (swept.path, "-w", "T=100")
    assert "No space left" in cli(command, *words, "-o", old, "--overwrite").stderr
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "as it was"


@posix
def test_an_output_keeps_its_link_and_mode_and_may_be_a_pipe(tmp_path):
    real, link, pipe = (tmp_path / name for name in ("real", "link", "pipe"))
    real.touch(0o640)
    link.symlink_to(real)
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for path in link, pipe:
        with files.writing(path) as file:
            file.write(b"new")
    assert link.is_symlink() and (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert pipe.is_fifo() and os.read(reader, 9) == b"new"
    os.close(reader)


@posix
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, 524])
def test_a_network_file_system_without_locks_or_synced_folders(out, monkeypatch, code):
    def fsync(descriptor, real=os.fsync):
        folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        (failing(errno.EINVAL) if folder else real)(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr("fcntl.flock", failing(code))
    for seeds in 2, 3:
        with pytest.warns(FastwalkWarning, match="has no locks"):
            assert fastwalk.run("ring", "ucb", epochs=20, seeds=seeds, out=out)[0].done().all()


def test_macos_is_asked_to_empty_the_drives_cache_where_it_can(monkeypatch):
    calls = []
    fcntl = types.SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda *given: calls.append(given))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "fcntl", fcntl)
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(os, "fsync", calls.append)
        files.sync(7)
        fcntl.fcntl = failing(errno.ENOTSUP)
        files.sync(8)
    assert calls == [(7, 51), 8]


@posix
@pytest.mark.parametrize("line", ["run ring", "sample ring", "fit log.csv", "merge log.csv"])
def test_a_loop_of_links_is_one_line(inputs, line):
    Path("loop").symlink_to("loop")
    errors = cli(*line.split(), "-o", "loop", "--overwrite").stderr
    assert errors == "Error: can't write loop: Too many levels of symbolic links.\n"


@pytest.mark.parametrize(
    "text",
    [
        "epochs" + ".a" * 50_000 + " = 1",
        "[graphs" + ' . "a.b"' * 5000 + "]",
        "graphs = { name" + ".a" * 5000 + " = 1 }",
        "seeds = " + "{ a.a.a.a.a.a.a.a.a = " * 200 + "1" + "}" * 200,
    ],
    ids=["key", "table", "inline", "nested"],
)
def test_a_deep_key_is_one_line(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    errors = cli("sweep", tmp_path / "deep.toml", "--dry-run").stderr
    assert errors.count("\n") == 1 and ("so many dots" in errors or "nested" in errors)


def test_a_list_in_place_of_a_path_is_one_line(out):
    for call in fastwalk.load, fastwalk.sweep, lambda paths: fastwalk.run("ring", out=paths):
        with pytest.raises(FastwalkError, match="is named by one path, not by a list"):
            call([out, out])


@pytest.mark.parametrize("format_", ["table", "csv"])
def test_an_ascii_terminal_gets_ascii(tmp_path, monkeypatch, format_):
    (tmp_path / "São.csv").write_text(GRAPH)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    words = ["run", str(tmp_path / "São.csv"), "-T", "20", "-n", "2", "--format", format_]
    main(words, standalone_mode=False)
    sys.stdout.flush()
    lines = sys.stdout.buffer.getvalue().decode().splitlines()
    if format_ == "csv":  # which is for programs, and always UTF-8
        assert "São.csv" in lines[1]
    else:
        assert r"S\xe3o.csv" in lines[0]
        assert lines[2] == "-" * len(lines[1]) == "-" * len(lines[3])
