"""What a metric's name says about it."""

import functools
import re

_WORD = re.compile(r"[a-z]+|[A-Z][a-z]+|[A-Z]+(?![a-z])")
_MACHINE_WORDS = frozenset(
    {
        *("time", "timing", "timestamp", "walltime", "runtime", "elapsed", "duration", "eta", "latency"),
        *("sec", "secs", "second", "seconds", "ms", "throughput", "speed", "tps", "wps", "mfu", "tflops"),
        *("mem", "memory", "pid", "dt"),
    }
)
# One number under two names: torchtitan's console and goldens against its TensorBoard files.
_SYNONYMS = {"loss_metrics_global_avg_loss": "loss"}


@functools.lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def measures_the_machine(name: str) -> bool:
    """Timings, throughput and memory differ between healthy runs. `time_loss` is a loss, and `loss_time` a timing."""
    words = _words(name)
    telling = words[-1:] if "loss" in words else words
    return not _MACHINE_WORDS.isdisjoint(telling) or words[-2:] == ("per", "s") or name.endswith("/s")


def is_loss(name: str) -> bool:
    words = _words(name)
    # Megatron logs its loss scale, and each loss again by sample count and as a perplexity.
    derived = not {"scale", "samples", "ppl"}.isdisjoint(words)
    return ("loss" in words or "losses" in words) and not derived and not measures_the_machine(name)


def is_training_loss(name: str) -> bool:
    return is_loss(name) and {"val", "valid", "validation", "eval", "test"}.isdisjoint(_words(name))


def prominence(name: str) -> tuple[bool, bool, int]:
    """Sorts the likeliest training loss first: the one with the plainest name."""
    return not is_training_loss(name), not is_loss(name), len(name)


def is_default(name: str) -> bool:
    """Losses and gradient norms, which are compared unless others are named."""
    words = _words(name)
    gradient_norm = "gradnorm" in words or ("norm" in words and not {"grad", "gradient"}.isdisjoint(words))
    return is_loss(name) or (gradient_norm and "samples" not in words and not measures_the_machine(name))


def canonical(name: str) -> str:
    """Equal for names that differ only in letter case or separators, as `grad norm` and `grad-norm` do."""
    plain = re.sub(r"[\s_/-]+", "_", name.strip().casefold())
    return _SYNONYMS.get(plain, plain)
