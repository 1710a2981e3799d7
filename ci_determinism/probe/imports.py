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


class Delegating:
    """A finder that asks all the others, and then acts on their answer."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def _ask_the_others(self, name: str, path: Any, target: Any) -> Any:
        # Another finder may delegate to all the others too, this one among them.
        if name in self._searching:
            return None
        self._searching.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            return next((spec for spec in specs if spec is not None), None)
        finally:
            self._searching.discard(name)


class _Finder(Delegating):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._ask_the_others(name, path, target) if name in _waiting else None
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
