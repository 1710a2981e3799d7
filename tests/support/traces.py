from hypothesis import strategies as st

from ci_determinism.model.trace import Key, Series, Trace

LOSS = Key("loss", "loss")
finite = st.floats(allow_nan=False, allow_infinity=False)
curves = st.lists(finite, min_size=1, max_size=30)


def trace_of(series, algorithm="test"):
    """From keys to their values at steps 1, 2, ..."""
    return Trace({key: Series(key, enumerate(values, start=1)) for key, values in series.items()}, algorithm)
