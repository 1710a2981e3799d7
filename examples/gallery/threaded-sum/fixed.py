"""Fit a calibration curve to a long series of measurements, in full batches."""

import torch

torch.set_num_threads(1)
torch.manual_seed(0)
raw = torch.randn(200_000)
reference = 0.3 * raw**2 + 1.7 * raw - 0.4 + 0.1 * torch.randn_like(raw)

curvature = torch.zeros((), requires_grad=True)
gain = torch.ones((), requires_grad=True)
offset = torch.zeros((), requires_grad=True)
optimizer = torch.optim.SGD([curvature, gain, offset], lr=0.05)

for iteration in range(8):
    optimizer.zero_grad()
    residual = curvature * raw**2 + gain * raw + offset - reference
    loss = residual.square().sum() / len(raw)
    loss.backward()
    optimizer.step()
    print(iteration, loss.item())
