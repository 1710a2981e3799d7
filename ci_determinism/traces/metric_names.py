"""What a metric's name says about it."""

import re

_WORD = re.compile(r"[a-z]+|[A-Z][a-z]+|[A-Z]+(?![a-z])")
_MACHINE_WORDS = frozenset(
    {
        *("time", "timing", "timestamp", "walltime", "runtime", "elapsed", "duration", "eta", "latency"),
        *("sec", "secs", "second", "seconds", "ms", "throughput", "speed", "tps", "wps", "mfu", "tflops"),
        *("mem", "memory", "pid"),
    }
)


def measures_the_machine(name: str) -> bool:
    """Timings, throughput and memory differ between healthy runs. A loss never counts as one, whatever else it says."""
    words = {word.lower() for word in _WORD.findall(name)}
    return "loss" not in words and (bool(words & _MACHINE_WORDS) or name.endswith("/s"))
