"""Each benchmark prints its figures beside a baseline from the same run, and exits with 1 when a target is missed."""
