"""Runs at the start of every Python process of a run: applies the settings and waits for torch."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from . import contract
from .imports import Callback, after_import


def start() -> None:
    folder = os.environ.get(contract.FOLDER_VARIABLE)
    if not folder:
        return
    # The runner reports a missing start record; raising here would only pollute the training's output.
    with contextlib.suppress(OSError), open(os.path.join(folder, contract.SETTINGS), encoding="utf-8") as file:
        _Start(folder, json.load(file)).run()


class _Start:
    def __init__(self, folder: str, settings: dict[str, Any]) -> None:
        self._folder = folder
        self._settings = settings

    def run(self) -> None:
        self._mark(contract.LOADED)
        seed = self._settings["seed"]
        if self._settings["redirect"]:
            from . import redirect

            redirect.install(self._folder, *self._settings["redirect"])
        if self._settings["conditions"]:
            from .inquiry import setup

            setup.apply(self._folder, self._settings["conditions"], self._on_import)
        if seed is not None:
            self._set_on_import("random", f"random.seed({seed})", lambda module: module.seed(seed))
            self._set_on_import("numpy.random", f"numpy.random.seed({seed})", lambda module: module.seed(seed))
            self._set_on_import("torch", f"torch.manual_seed({seed})", lambda module: module.manual_seed(seed))
        if self._settings["record"]:
            self._on_import("torch", self._watch)
        if self._settings["deterministic"]:
            self._set_on_import("torch", "torch.use_deterministic_algorithms(True)", _deterministic_algorithms)
            self._set_on_import("torch", "cudnn.deterministic=True", _deterministic_cudnn)
            self._set_on_import("torch", "cudnn.benchmark=False", _no_cudnn_benchmark)

    def _watch(self, _torch: Any) -> None:
        from . import hooks
        from .recorder import Recorder

        self._mark(contract.TORCH_IMPORTED)
        stop_after, conditions = self._settings["stop_after"], self._settings["conditions"]
        if conditions and (conditions["window"] or conditions["fill"]):
            from .inquiry.window import TracingRecorder

            hooks.install(TracingRecorder(self._folder, stop_after, conditions, self._on_import), self._on_import)
        else:
            hooks.install(Recorder(self._folder, stop_after), self._on_import)

    def _set_on_import(self, name: str, description: str, setter: Callback) -> None:
        def apply(module: Any) -> None:
            setter(module)
            self._mark(contract.APPLIED_PREFIX + description)

        self._on_import(name, apply)

    def _on_import(self, name: str, callback: Callback) -> None:
        def guarded(module: Any) -> None:
            try:
                callback(module)
            except Exception as error:
                self._mark(contract.BROKEN, f"after importing {name}: {error!r}\n")

        after_import(name, guarded)

    def _mark(self, name: str, text: str = "") -> None:
        with contextlib.suppress(OSError), open(os.path.join(self._folder, name), "a", encoding="utf-8") as file:
            file.write(text)


def _deterministic_algorithms(torch: Any) -> None:
    torch.use_deterministic_algorithms(True)
    # Filling costs about 15%, and would hide reads of uninitialised memory.
    if hasattr(torch.utils, "deterministic"):
        torch.utils.deterministic.fill_uninitialized_memory = False


def _deterministic_cudnn(torch: Any) -> None:
    torch.backends.cudnn.deterministic = True


def _no_cudnn_benchmark(torch: Any) -> None:
    torch.backends.cudnn.benchmark = False
