"""Settings that an experiment holds, even against the script's own later choice."""

from __future__ import annotations

from typing import Any

from . import clues, sites
from .patching import around


def _hold(owner: Any, setter: str, *values: Any, **keywords: Any) -> None:
    getattr(owner, setter)(*values, **keywords)
    around(owner, setter, lambda original, *_, **__: original(*values, **keywords))


def _hold_cudnn(torch: Any, flag: str, value: bool) -> None:
    descriptor = vars(type(torch.backends.cudnn))[flag]
    setter = descriptor.setter
    setter(value)
    descriptor.setter = lambda _: setter(value)


def hold_deterministic(torch: Any) -> None:
    # Not `warn_only`: under it, attention keeps its nondeterministic backward pass.
    _hold(torch, "use_deterministic_algorithms", True)
    _hold_cudnn(torch, "deterministic", True)
    if hasattr(torch.utils, "deterministic"):
        torch.utils.deterministic.fill_uninitialized_memory = False


def hold_tuning_off(torch: Any) -> None:
    _hold_cudnn(torch, "benchmark", False)


def hold_threads(torch: Any, threads: int) -> None:
    _hold(torch, "set_num_threads", threads)


def use_first_configuration(autotuner: Any) -> None:
    def run(original: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.configs = tuner.configs[:1]
        return original(tuner, *args, **kwargs)

    around(autotuner.Autotuner, "run", run)


def watch_numpy_empty(numpy: Any, fill: str | None) -> None:
    def empty(original: Any, *args: Any, **kwargs: Any) -> Any:
        array = original(*args, **kwargs)
        caller = sites.caller()
        # NumPy's compiled functions call it too, and leave no frame.
        if array.dtype.kind in "fiu" and sites.is_users(caller) and original.__name__ in caller.f_code.co_names:
            clues.note("empty", "numpy", sites.here())
            if fill:
                array[...] = filler(fill, array.dtype.kind == "f")
        return array

    around(numpy, "empty", empty)
    around(numpy, "empty_like", empty)


def filler(fill: str, floating: bool) -> float:
    return 0 if fill == "zero" else float("nan") if floating else 1
