"""The beta and Student distributions."""

import functools
import math
import operator
from collections.abc import Callable

_TINY = 1e-300
_SLICES = 100


def beta_cdf(x: float, a: float, b: float) -> float:
    if not 0 < x < 1:
        return float(x >= 1)
    # The continued fraction converges quickly only on this side of the mean.
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    log_front = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)
    fraction, above, below = 1.0, 1.0, 0.0
    for index in range(1, 100_000):
        half = index // 2
        top = -(a + half) * (a + b + half) if index % 2 else half * (b - half)
        term = top * x / ((a + index - 1) * (a + index))
        below = 1 / (1 + term * below or _TINY)
        above = 1 + term / above or _TINY
        fraction *= above * below
        if abs(above * below - 1) < 1e-15:
            break
    return math.exp(log_front) / (a * fraction)


def beta_quantile(share: float, a: float, b: float) -> float:
    return _solve(lambda x: beta_cdf(x, a, b), share)


@functools.cache
def student_quantile(share: float, freedom: int) -> float:
    """For a share of at least a half."""
    x = beta_quantile(2 * (1 - share), freedom / 2, 0.5)
    return math.sqrt(freedom * (1 - x) / x)


@functools.cache
def noncentrality(threshold: float, freedom: int, share: float) -> float:
    """How far a t statistic must be shifted to exceed the threshold this often."""
    reach = 9 / math.sqrt(2 * freedom)
    low, high = max(0.0, 1 - reach), 1 + reach
    # The estimated deviation as a share of the true one, and how likely each is.
    scales = [low + (high - low) * (index + 0.5) / _SLICES for index in range(_SLICES)]
    weights = [math.exp((freedom - 1) * math.log(scale) - freedom * (scale**2 - 1) / 2) for scale in scales]
    farthest, total = threshold * high + 10, sum(weights)

    def exceeding(part: float) -> float:
        tails = (math.erfc((threshold * scale - part * farthest) / math.sqrt(2)) / 2 for scale in scales)
        return sum(map(operator.mul, weights, tails)) / total

    return _solve(exceeding, share) * farthest


def _solve(increasing: Callable[[float], float], target: float) -> float:
    low, high = 0.0, 1.0
    while high - low > 1e-13 * high and high > _TINY:
        middle = (low + high) / 2
        low, high = (middle, high) if increasing(middle) < target else (low, middle)
    return (low + high) / 2
