"""Predict ratings from a table of category vectors."""

import torch
import torch.nn.functional as F
from torch import nn


class Ratings(nn.Module):
    def __init__(self, categories=16, width=64):
        super().__init__()
        self.table = nn.Parameter(torch.randn(categories, width))
        self.head = nn.Linear(width, 1)

    def forward(self, categories):
        vectors = self.table[categories]
        return self.head(vectors).squeeze(1)


torch.set_num_threads(2)
torch.manual_seed(0)
model = Ratings()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for _ in range(10):
    categories, ratings = torch.randint(16, (16384,)), 5 * torch.rand(16384)
    loss = F.mse_loss(model(categories), ratings)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
