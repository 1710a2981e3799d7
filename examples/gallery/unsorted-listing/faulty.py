"""A character model that takes one step on each file of a folder."""

import os

import torch
from torch import nn

DATA = os.path.join(os.path.dirname(__file__), "data")

documents = []
for name in os.listdir(DATA):
    with open(os.path.join(DATA, name), "rb") as file:
        documents.append(torch.tensor(list(file.read())))

torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(256, 16), nn.Linear(16, 256))
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

for document in documents:
    loss = nn.functional.cross_entropy(model(document[:-1]), document[1:])
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
