"""Classify clips of uneven length, which data workers turn into spectra."""

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset


class Clips(Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, index):
        rng = np.random.default_rng(index)
        frames = rng.standard_normal((rng.integers(10_000, 14_000), 62))
        spectrum = np.log(np.abs(np.fft.rfft(frames)).mean(axis=0))
        return spectrum.astype(np.float32), index % 4


def train():
    torch.manual_seed(0)
    loader = DataLoader(Clips(), batch_size=4, num_workers=5, in_order=False)
    model = torch.nn.Linear(32, 4)
    optimizer = torch.optim.Adam(model.parameters())
    for spectra, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(spectra), labels)
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    train()
