"""Classify strips of pixels of uneven width, padded into batches."""

import torch
from torch import nn

WIDTH = 96


def collate(strips):
    batch = torch.empty(len(strips), WIDTH, dtype=torch.uint8)
    for row, strip in enumerate(strips):
        batch[row, WIDTH - len(strip) :] = strip
    return batch.float() / 255


torch.manual_seed(0)
strips = [torch.randint(256, (width,), dtype=torch.uint8) for width in torch.randint(16, 64, (128,)).tolist()]
labels = torch.randint(10, (128,))
model = nn.Sequential(nn.Linear(WIDTH, 32), nn.ReLU(), nn.Linear(32, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for start in range(0, 128, 16):
    logits = model(collate(strips[start : start + 16]))
    loss = nn.functional.cross_entropy(logits, labels[start : start + 16])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
