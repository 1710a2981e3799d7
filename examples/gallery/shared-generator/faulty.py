"""Denoise image thumbnails that a pool of threads prepares."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

rng = np.random.default_rng(0)
images = rng.random((16, 192, 192), dtype=np.float32)


def prepare(index):
    blurred = np.fft.irfft2(np.fft.rfft2(images[index % len(images)])[:8, :5]) / 24**2
    clean = blurred.ravel().astype(np.float32)
    noise = rng.normal(scale=0.1, size=clean.shape)
    return clean + noise.astype(np.float32), clean


torch.manual_seed(0)
model = torch.nn.Linear(64, 64)
optimizer = torch.optim.Adam(model.parameters())

with ThreadPoolExecutor(max_workers=4) as threads:
    for start in range(0, 256, 32):
        pairs = np.array(list(threads.map(prepare, range(start, start + 32))))
        noisy, clean = torch.from_numpy(pairs).unbind(1)
        optimizer.zero_grad()
        torch.nn.functional.l1_loss(model(noisy), clean).backward()
        optimizer.step()
