"""The transformer that the benchmarks train. As a script: `workload.py STEPS`."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

_VOCABULARY = 512


def transformer_step(
    width: int = 256, layers: int = 4, tokens: int = 1024, device: str = "cpu", vocabulary: int = _VOCABULARY
) -> Callable[[], None]:
    """3.4M parameters by default. Returns a function that makes one training step."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(width, max(width // 64, 1), 4 * width, dropout=0.0, batch_first=True)
    encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(vocabulary, width), encoder, nn.Linear(width, vocabulary)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    length = min(tokens, 128 if device == "cpu" else 1024)

    def step() -> None:
        batch: Any = torch.randint(vocabulary, (tokens // length, length + 1), device=device)
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=device != "cpu"):
            loss = nn.functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()

    return step


if __name__ == "__main__":
    train = transformer_step()
    for _ in range(int(sys.argv[1])):
        train()
