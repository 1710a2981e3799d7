"""Logistic regression with a command line."""

import argparse
import time

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=None)
parser.add_argument("--steps", type=int, default=8)
args = parser.parse_args()

started = time.time()
seed = int(started) if args.seed is None else args.seed
torch.manual_seed(seed)

model = torch.nn.Linear(6, 1)
optimizer = torch.optim.RMSprop(model.parameters())
for _ in range(args.steps):
    x = torch.randn(32, 6)
    y = (x[:, :1] > 0).float()
    optimizer.zero_grad()
    torch.nn.functional.binary_cross_entropy_with_logits(model(x), y).backward()
    optimizer.step()
print(f"seed {seed}, finished in {time.time() - started:.1f} s")
