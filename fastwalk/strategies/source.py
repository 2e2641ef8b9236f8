"""Modules made from the text of a plug-in's file, and of the modules beside it that it imports.

Each version of those texts becomes a package of its own, named by their digest. So an edit to any
of them takes effect at the next load, two plug-ins may each have a `helpers.py`, and a worker
that is sent the texts needs none of the files.
"""

import builtins
import contextlib
import functools
import hashlib
import importlib
import linecache
import os
import sys
import threading
import types
import warnings
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from fastwalk.errors import FastwalkError
from fastwalk.files import note_input
from fastwalk.strategies import syntax
from fastwalk.strategies.blame import blaming, is_library

MAIN = "__plugin__"


class SourceFile(NamedTuple):
    path: str
    text: str


Files = dict[str, SourceFile]
"""By the name that imports each. The plug-in's own file is `MAIN`."""

_importing = threading.RLock()


def read(path: Path) -> Files:
    """The plug-in at `path`, and what it imports from beside it, directly or not."""
    files: Files = {}
    waiting = [(MAIN, path)]
    while waiting:
        name, place = waiting.pop()
        if name not in files:
            note_input(place)
            try:
                files[name] = SourceFile(str(place), decode_source(place.read_bytes()))
            except (OSError, SyntaxError, UnicodeError) as error:
                raise FastwalkError(f"can't read the plug-in {place}: {error}") from error
            for wanted in _imported(name, files[name]):
                stem = path.parent.joinpath(*wanted.split("."))
                found = [p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()]
                if found and not is_library(wanted.partition(".")[0]):
                    waiting.append((wanted, found[0]))
    return files


def module(files: Files) -> types.ModuleType:
    """Run a plug-in, once for each version of its files."""
    name = "plugin_" + hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
    with _importing:
        if name not in sys.modules:
            sys.meta_path.insert(0, _Importer(name, files))
        with blaming(files[MAIN].path):
            return importlib.import_module(f"{name}.{MAIN}")


def locate(cls: type) -> tuple[Files, str, str] | None:
    """What `revive` needs to load a class elsewhere, or None if it wasn't named by its file."""
    home: Any = sys.modules.get(cls.__module__)
    if not isinstance(getattr(home, "__loader__", None), _Importer):
        return None
    name = next((key for key, member in vars(home).items() if member is cls), cls.__name__)
    return home.__loader__.files, cls.__module__.partition(".")[2], name


def revive(files: Files, inner: str, name: str) -> Any:
    """An empty instance of the class `name` in the module `inner`, for pickle to fill."""
    home = importlib.import_module(f".{inner}", module(files).__package__)
    return object.__new__(getattr(home, name))


@functools.lru_cache(maxsize=256)  # A sweep loads its plug-in for each experiment.
def _imported(name: str, file: SourceFile) -> list[str]:
    """Every module that a file may import, with the packages above each."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(file.text, file.path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return []  # Running the file will report that, with its line.
    package = f"top.{name}" if _is_package(file) else f"top.{name}".rpartition(".")[0]
    found = []
    for target, taken, dots in syntax.imports(code):
        with contextlib.suppress(ImportError):
            whole = resolve_name("." * dots + target, package) if dots else f"top.{target}"
            for parts in (whole.split(".")[1:], *([*whole.split(".")[1:], t] for t in taken)):
                found += [".".join(parts[: size + 1]) for size in range(len(parts))]
    return list(dict.fromkeys(found))


def _is_package(file: SourceFile) -> bool:
    return Path(file.path).name == "__init__.py"


@dataclass(eq=False)
class _Importer:
    """Finds and runs one version of a plug-in's modules, and points their imports at each other."""

    package: str
    files: Files

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        is_folder = not inner or any(key.startswith(f"{inner}.") for key in self.files)
        if package != self.package or not (inner in self.files or is_folder):
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_folder or _is_package(self.files[inner]))

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, made: types.ModuleType) -> None:
        if file := self.files.get(made.__name__.partition(".")[2]):
            path, text = file
            own_builtins = vars(builtins) | {"__import__": self._import}
            vars(made).update(__file__=path, __source__=text, __builtins__=own_builtins)
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
            exec(compile(text, path, "exec", dont_inherit=True), vars(made))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> types.ModuleType:
        # Python's C code imports with a list, and then looks for the plain name in sys.modules.
        if not level and fromlist != [] and self._serves(name.partition(".")[0]):
            globals, level = {"__package__": self.package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _serves(self, top: str) -> bool:
        """Whether it has this module. One that the program has imported itself is shared."""
        own = [file.path for key, file in self.files.items() if key.partition(".")[0] == top]
        imported = getattr(sys.modules.get(top), "__file__", None) or ""
        return bool(own) and os.path.realpath(imported) not in map(os.path.realpath, own)
