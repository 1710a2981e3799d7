"""Predict clicks from hashed categorical features."""

import itertools
import zlib

import torch

BUCKETS = 64


def encode(row):
    vector = torch.zeros(BUCKETS)
    for feature in row:
        vector[zlib.crc32(feature.encode()) % BUCKETS] += 1
    return vector


rows = list(itertools.product(["os=ios", "os=web"], ["geo=de", "geo=jp", "geo=br"], ["ad=shoes", "ad=games"]))
inputs = torch.stack([encode(row) for row in rows])
clicks = torch.tensor([float("ad=games" in row) for row in rows])

torch.manual_seed(0)
model = torch.nn.Linear(BUCKETS, 1)
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
for _ in range(8):
    optimizer.zero_grad()
    loss = torch.nn.functional.binary_cross_entropy_with_logits(model(inputs).squeeze(1), clicks)
    loss.backward()
    optimizer.step()
