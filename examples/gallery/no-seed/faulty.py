"""Fit a sine wave with a small network."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(1, 32)
        self.output = nn.Linear(32, 1)

    def forward(self, x):
        return self.output(torch.tanh(self.hidden(x)))


x = torch.linspace(-3, 3, 128).unsqueeze(1)
y = torch.sin(x)
net = Net()
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)

for epoch in range(8):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(net(x), y)
    loss.backward()
    optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.4f}")
