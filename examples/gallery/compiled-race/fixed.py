"""Learn a codebook from fixed assignments, under torch.compile."""

import torch
from torch import nn


class Codebook(nn.Module):
    def __init__(self):
        super().__init__()
        self.codes = nn.Parameter(torch.randn(16, 64))

    def forward(self, assignments, points):
        return (self.codes[assignments] - points).square().mean()


torch.set_num_threads(2)
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)
model = torch.compile(Codebook())
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)

for _ in range(10):
    loss = model(torch.randint(16, (16384,)), torch.randn(16384, 64))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
