"""A residual network trained with LayerDrop."""

import random

import torch
from torch import nn


class Tower(nn.Module):
    def __init__(self, width=16, depth=8, layer_drop=0.3):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.head = nn.Linear(width, 3)
        self.layer_drop = layer_drop

    def forward(self, x):
        for layer in self.layers:
            if self.training and random.random() < self.layer_drop:
                continue
            x = x + torch.tanh(layer(x))
        return self.head(x)


random.seed(0)
torch.manual_seed(0)
model = Tower()
optimizer = torch.optim.Adam(model.parameters())
for inputs in torch.randn(8, 16, 16):
    loss = nn.functional.cross_entropy(model(inputs), inputs[:, :3].argmax(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
