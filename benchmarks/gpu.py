"""The probe's cost on a GPU."""

import sys

from benchmarks import probe_cost
from benchmarks.figures import show

if __name__ == "__main__":
    sys.exit(show([probe_cost.cost("gpt2", 20, "ten probed steps of GPT-2 small in bf16, against bare", 1.02)]))
