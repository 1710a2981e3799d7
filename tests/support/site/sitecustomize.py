"""On the path of the tests' subprocesses. Collecting garbage less often starts torch a quarter sooner."""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
