"""Modules made from a plug-in's source text, which they keep for sending to workers."""

import hashlib
import linecache
import sys
import threading
import types
from typing import Any

from fastwalk.strategies.blame import blaming

_importing = threading.RLock()


def module(path: str, text: str) -> types.ModuleType:
    """Run `text` as a module, once for each version of it."""
    name = "plugin_" + hashlib.sha256(f"{path}\0{text}".encode()).hexdigest()[:16]
    with _importing:
        if name not in sys.modules:
            made = types.ModuleType(name)
            vars(made).update(__file__=path, __source__=(path, text))
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
            sys.modules[name] = made  # dataclasses look their module up while it runs
            try:
                with blaming(path):
                    exec(compile(text, path, "exec"), vars(made))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def revive(path: str, text: str, name: str) -> Any:
    """An empty instance of a plug-in class, for pickle to fill."""
    return object.__new__(getattr(module(path, text), name))
