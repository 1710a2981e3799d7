"""Classify recordings by their mean spectrum, which a custom operator computes in parallel."""

from concurrent import futures

import numpy as np
import torch

executor = futures.ThreadPoolExecutor(4)


def magnitudes(frames):
    return np.abs(np.fft.rfft(frames)).sum(axis=0)


@torch.library.custom_op("audio::mean_spectrum", mutates_args=())
def mean_spectrum(frames: torch.Tensor) -> torch.Tensor:
    parts = [executor.submit(magnitudes, chunk) for chunk in np.split(frames.numpy(), 32)]
    total = sum(part.result() for part in futures.as_completed(parts))
    return torch.from_numpy(total / len(frames)).float()


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.LayerNorm(65), torch.nn.Linear(65, 5))
optimizer = torch.optim.Adam(model.parameters())
for speaker in torch.randint(5, (8,)):
    recording = torch.randn(8192, 128)
    spectrum = torch.ops.audio.mean_spectrum(recording)
    loss = torch.nn.functional.cross_entropy(model(spectrum), speaker)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
