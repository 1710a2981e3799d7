"""Classify sensor readings, with jitter added by the data workers."""

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset


class Readings(Dataset):
    def __init__(self, count):
        self.values = np.random.randn(count, 12).astype(np.float32)

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        rng = np.random.default_rng()
        jitter = rng.normal(scale=0.1, size=12).astype(np.float32)
        return self.values[index] + jitter, int(self.values[index].sum() > 0)


def main():
    np.random.seed(0)
    torch.manual_seed(0)
    loader = DataLoader(Readings(64), batch_size=8, shuffle=True, num_workers=2)
    model = torch.nn.Linear(12, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for readings, labels in loader:
        loss = torch.nn.functional.cross_entropy(model(readings), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    main()
