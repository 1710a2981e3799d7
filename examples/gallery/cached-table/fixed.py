"""Regress on sequences, with a position table kept beside the compiler's cache."""

import os
import tempfile
from pathlib import Path

import torch

CACHE = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", tempfile.gettempdir()))


def position_table(length, width):
    path = CACHE / f"positions-{length}x{width}.pt"
    if path.exists():
        return torch.load(path).float()
    angles = torch.arange(length)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
    table = torch.cat([angles.sin(), angles.cos()], dim=1)
    CACHE.mkdir(parents=True, exist_ok=True)
    torch.save(table.half(), path)
    return table.half().float()


torch.manual_seed(0)
positions = position_table(24, 16)
model = torch.nn.Linear(16, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for sequences in torch.randn(8, 4, 24, 16):
    loss = (model(sequences + positions) - sequences[..., :1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
