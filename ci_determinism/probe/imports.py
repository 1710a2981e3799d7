"""Act on a module right after the user's code imports it, and never import it first."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

Callback = Callable[[Any], None]
_waiting: dict[str, list[Callback]] = {}


def after_import(name: str, callback: Callback) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(callback)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


class _Finder:
    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another tool's finder may delegate to all the others, as this one does.
        if name not in _waiting or name in self._searching:
            return None
        self._searching.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            self._searching.discard(name)
        if spec is not None and spec.loader is not None:
            _notify_after_loading(spec.loader)
        return spec


def _notify_after_loading(loader: Any) -> None:
    execute = loader.exec_module

    def exec_module(module: Any) -> None:
        execute(module)
        for callback in _waiting.pop(module.__name__, []):
            callback(module)

    loader.exec_module = exec_module


_finder = _Finder()
