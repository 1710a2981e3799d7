"""Convolutions of many shapes, for each of which cuDNN picks an algorithm by timing."""

import torch
from torch import nn

torch.backends.cudnn.benchmark = True
# Leaves out the algorithms with atomic adds, so that only the pick can vary.
torch.backends.cudnn.deterministic = True

torch.manual_seed(0)
layers = []
for inputs, outputs, size in [(3, 32, 7), (32, 48, 5), (48, 64, 3), (64, 96, 3), (96, 64, 1), (64, 3, 3)]:
    layers += [nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.Tanh()]
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for side in range(16, 80, 8):
    images = torch.randn(8, 3, side, side, device="cuda")
    loss = nn.functional.mse_loss(model(images), images)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
