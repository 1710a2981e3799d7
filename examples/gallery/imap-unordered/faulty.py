"""Learn where random walks end, from simulations that a process pool runs."""

from multiprocessing import Pool

import numpy as np
import torch


def simulate(seed):
    rng = np.random.default_rng(seed)
    length = rng.integers(30_000, 40_000)
    walks = rng.standard_normal((16, length)).cumsum(axis=1) / length**0.5
    return walks[:, 1000:9000:1000].astype(np.float32), walks[:, -1:].astype(np.float32)


if __name__ == "__main__":
    with Pool(4) as pool:
        torch.manual_seed(0)
        model = torch.nn.Linear(8, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for starts, ends in pool.imap_unordered(simulate, range(10)):
            loss = torch.nn.functional.mse_loss(model(torch.from_numpy(starts)), torch.from_numpy(ends))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
