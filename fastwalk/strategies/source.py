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
import sys
import threading
import types
import warnings
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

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
        if name not in _Finder.loaders:
            _Finder.loaders[name] = _Loader(name, files)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        with blaming(files[MAIN].path):
            return importlib.import_module(f"{name}.{MAIN}")


def locate(cls: type) -> tuple[Files, str, str] | None:
    """What `revive` needs to load a class elsewhere, or None if it wasn't named by its file."""
    package, _, inner = cls.__module__.partition(".")
    if package not in _Finder.loaders:
        return None
    members = vars(sys.modules[cls.__module__]).items()
    name = next((key for key, member in members if member is cls), cls.__name__)
    return _Finder.loaders[package].files, inner, name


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


class _Loader:
    """Runs the modules of one version of a plug-in, and points their imports at one another."""

    def __init__(self, package: str, files: Files) -> None:
        self.package, self.files = package, files

    def spec(self, name: str) -> ModuleSpec | None:
        inner = name.partition(".")[2]
        is_folder = not inner or any(key.startswith(f"{inner}.") for key in self.files)
        if inner not in self.files and not is_folder:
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
        top = name.partition(".")[0]
        beside = [file for key, file in self.files.items() if key.partition(".")[0] == top]
        # Python's C code imports with a list, and then looks for the plain name in sys.modules.
        if beside and not level and fromlist != [] and not _is_imported(top, beside):
            globals, level = {"__package__": self.package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)


def _is_imported(name: str, files: list[SourceFile]) -> bool:
    """Whether the user's program has imported this very module, and so may have set it up."""
    file = getattr(sys.modules.get(name), "__file__", None)
    return bool(file) and any(
        Path(path).resolve() == Path(str(file)).resolve() for path, _ in files
    )


class _Finder:
    """Lets Python's import system find the modules of the plug-ins that have been loaded."""

    loaders: ClassVar[dict[str, _Loader]] = {}

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader = cls.loaders.get(name.partition(".")[0])
        return loader.spec(name) if loader else None
