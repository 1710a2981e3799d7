import torch
from common import build, report, train


def test_training():
    model = build()
    losses = train(model, torch.optim.AdamW(model.parameters()))
    report(model, losses)
    assert len(losses) == 4
