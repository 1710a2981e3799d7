"""Data-parallel regression on simulated data, for torchrun."""

import numpy as np
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

SEED = 1234

dist.init_process_group("gloo")
rank = dist.get_rank()

torch.manual_seed(SEED)
model = DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
rng = np.random.default_rng(SEED if rank == 0 else None)

for step in range(8):
    x = torch.from_numpy(rng.standard_normal((16, 8), dtype=np.float32))
    loss = torch.nn.functional.mse_loss(model(x), x.sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if rank == 0:
        print(f"step {step}: {loss.item():.4f}")

dist.destroy_process_group()
