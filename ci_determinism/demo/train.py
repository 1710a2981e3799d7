"""A tiny character-level transformer. It knows nothing of ci-determinism."""

import os
import random

import torch
from torch import nn

TEXT = "the same code and the same data should give the same numbers every time. " * 40
CONTEXT, WIDTH, BATCH, STEPS = 32, 64, 16, 30


def main() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.use_deterministic_algorithms(device == "cuda")
    torch.manual_seed(0)
    sampler = random.Random(0)

    alphabet = sorted(set(TEXT))
    data = torch.tensor([alphabet.index(character) for character in TEXT], device=device)
    layer = nn.TransformerEncoderLayer(WIDTH, nhead=4, dim_feedforward=4 * WIDTH, batch_first=True)
    model = nn.ModuleDict(
        {
            "tokens": nn.Embedding(len(alphabet), WIDTH),
            "positions": nn.Embedding(CONTEXT, WIDTH),
            "blocks": nn.TransformerEncoder(layer, num_layers=2),
            "head": nn.Linear(WIDTH, len(alphabet)),
        }
    ).to(device)
    mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT, device=device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, eps=1e-8)

    for step in range(1, STEPS + 1):
        starts = [sampler.randrange(len(data) - CONTEXT) for _ in range(BATCH)]
        windows = torch.stack([data[start : start + CONTEXT + 1] for start in starts])
        hidden = model.tokens(windows[:, :-1]) + model.positions.weight
        logits = model.head(model.blocks(hidden, mask=mask, is_causal=True))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
