"""Extra runs that find where and why a test does not repeat."""
