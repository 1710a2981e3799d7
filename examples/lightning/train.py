"""A small regression under Lightning, logged to CSV."""

import sys

import lightning
import torch
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))

    def loss(self, batch):
        return (self.model(batch) - batch.sum(1, keepdim=True)).square().mean()

    def training_step(self, batch):
        loss = self.loss(batch)
        self.log("train_loss", loss, on_step=True, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


lightning.seed_everything(0)
training, validation = (DataLoader(torch.randn(rows, 8), batch_size=16) for rows in (80, 32))
trainer = lightning.Trainer(max_epochs=2, devices=1, log_every_n_steps=1, logger=CSVLogger(sys.argv[1]))
trainer.fit(Regression(), training, validation)
