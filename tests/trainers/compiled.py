"""The ways to compile, one after another in one process, since starting the compiler is slow."""

import sys
import warnings

import torch
from common import STEPS, build, loss_of, report, train
from torch._dynamo.utils import counters

backend = sys.argv[1]
model = build()
optimizer = torch.optim.AdamW(model.parameters())


class Wrapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = model

    def forward(self, inputs):
        return self.inner(inputs).tanh()


def whole_step():
    optimizer.zero_grad()
    loss = loss_of(model)
    loss.backward()
    optimizer.step()
    return [loss.item()]


with warnings.catch_warnings(record=True) as caught:
    losses = train(torch.compile(Wrapper(), backend=backend, fullgraph=True), optimizer)
    if backend != "inductor":
        losses += train(torch.compile(model, backend=backend), optimizer)
        in_place = Wrapper()
        in_place.compile(backend=backend)
        losses += train(in_place, optimizer)
        step = torch.compile(whole_step, backend=backend)
        losses += [step() for _ in range(STEPS)]
report(model, losses, graphs=counters["stats"]["unique_graphs"], warnings=sorted({str(w.message) for w in caught}))
