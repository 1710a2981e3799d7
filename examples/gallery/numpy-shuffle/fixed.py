"""Linear regression on shuffled minibatches."""

import random

import numpy as np
import torch

run_name = random.choice(["amber", "brisk", "calm", "dusty"]) + "-" + random.choice(["otter", "heron", "lynx"])
print("starting", run_name)

np.random.seed(1)
torch.manual_seed(1)
features = torch.randn(128, 10)
prices = features @ torch.randn(10, 1)
model = torch.nn.Linear(10, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

order = np.arange(len(features))
for epoch in range(2):
    np.random.shuffle(order)
    for rows in np.split(order, 4):
        loss = (model(features[rows]) - prices[rows]).pow(2).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(epoch, loss.item())
