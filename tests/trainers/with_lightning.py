import sys

import lightning
import torch
from common import STEPS, build, report
from torch.utils.data import DataLoader

losses = []


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = build()

    def training_step(self, batch):
        loss = self.model(batch).square().mean()
        losses.append([loss.item()])
        self.log("train_loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


module = Module()
trainer = lightning.Trainer(max_steps=STEPS, default_root_dir=sys.argv[1], accelerator="cpu")
trainer.fit(module, DataLoader(torch.randn(64, 8), batch_size=8, shuffle=True))
report(module, losses)
