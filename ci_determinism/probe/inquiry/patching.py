"""Replacing functions so that pickling and `isinstance` still work."""

from __future__ import annotations

import ctypes
import functools
import gc
import types
from collections.abc import Callable
from typing import Any


def around(owner: Any, name: str, advice: Callable[..., Any]) -> None:
    """Calls of the function go to `advice(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return advice(original, *args, **kwargs)

    if isinstance(owner, types.ModuleType):
        setattr(owner, name, _Function(replacement, owner.__name__, name))
        return
    try:
        setattr(owner, name, replacement)
    except TypeError:
        # A type written in C refuses setattr, and a subclass would not reach the instances that exist.
        gc.get_referents(owner.__dict__)[0][name] = replacement
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


class _Function(functools.partial):  # type: ignore[type-arg]
    """Like a built-in function, it does not become a method when a class keeps it."""

    def __new__(cls, function: Callable[..., Any], module: str, name: str) -> _Function:
        self = super().__new__(cls, function)
        vars(self).update(__module__=module, __name__=name, __qualname__=name, __doc__=function.__doc__)
        return self

    def __get__(self, instance: Any, owner: Any = None) -> _Function:
        return self

    def __reduce__(self) -> Any:
        return vars(self)["__name__"]
