"""Check that training repeats and still matches its golden values."""

__version__ = "0.1.0"
