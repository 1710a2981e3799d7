"""A recommender that scores items against a context vector."""

import torch
from torch import nn


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(16, 64)

    def forward(self, item_ids, context):
        vectors = self.items.weight[item_ids]
        return (vectors * context).mean(dim=1)


torch.set_num_threads(2)
model = Recommender()
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
data = torch.Generator().manual_seed(0)

for _ in range(10):
    item_ids = torch.randint(16, (16384,), generator=data)
    context = torch.randn(16384, 64, generator=data)
    clicked = (context[:, 0] > 0).float()
    loss = nn.functional.binary_cross_entropy_with_logits(model(item_ids, context), clicked)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
