"""An autoencoder whose dropout starts after a warm-up."""

import torch
from torch import nn

WARMUP_STEPS = 4
KEEP = 0.8

torch.manual_seed(0)
noise = torch.Generator()
noise.seed()

data = torch.randn(32, 20)
encoder, decoder = nn.Linear(20, 8), nn.Linear(8, 20)
optimizer = torch.optim.AdamW([*encoder.parameters(), *decoder.parameters()], lr=1e-2)

for step in range(1, 9):
    code = encoder(data).relu()
    if step > WARMUP_STEPS:
        code = code * (torch.rand(code.shape, generator=noise) < KEEP) / KEEP
    loss = nn.functional.mse_loss(decoder(code), data)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
