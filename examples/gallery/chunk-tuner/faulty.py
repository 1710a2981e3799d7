"""A network whose products are summed in chunks of a tuned size, kept beside Triton's cache."""

import os
import tempfile
import timeit
from pathlib import Path

import torch

CACHE = Path(os.environ.get("TRITON_CACHE_DIR", tempfile.gettempdir()))
CHUNK_SIZES = range(64, 128, 2)


def chunked_matmul(x, weight, size):
    return sum(a @ b for a, b in zip(x.split(size, dim=1), weight.split(size), strict=True))


def tune(layer, weight):
    path = CACHE / f"chunk-size-{layer}.txt"
    if not path.exists():
        x, weight = torch.ones(16, len(weight)), weight.detach()
        best = min(CHUNK_SIZES, key=lambda size: timeit.timeit(lambda: chunked_matmul(x, weight, size), number=3))
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(str(best))
    return int(path.read_text())


torch.manual_seed(0)
weights = torch.nn.ParameterList(torch.randn(128, 128) / 128**0.5 for _ in range(6))
sizes = [tune(layer, weight) for layer, weight in enumerate(weights)]
optimizer = torch.optim.SGD(weights.parameters(), lr=0.1)
for batch in torch.randn(8, 16, 128):
    hidden = batch
    for weight, size in zip(weights, sizes, strict=True):
        hidden = chunked_matmul(hidden, weight, size).tanh()
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(hidden, batch).backward()
    optimizer.step()
