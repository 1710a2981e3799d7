"""Train a small convolutional network on randomly cropped images."""

import random

import torch
from torch import nn


class RandomCrop:
    def __init__(self, size):
        self.size = size
        self.rng = random.Random()

    def __call__(self, image):
        top = self.rng.randint(0, image.shape[1] - self.size)
        left = self.rng.randint(0, image.shape[2] - self.size)
        return image[:, top : top + self.size, left : left + self.size]


random.seed(7)
torch.manual_seed(7)
images, labels = torch.rand(64, 3, 12, 12), torch.randint(4, (64,))
crop = RandomCrop(8)
model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
criterion = nn.CrossEntropyLoss()

for chunk, targets in zip(images.split(8), labels.split(8), strict=True):
    batch = torch.stack([crop(image) for image in chunk])
    optimizer.zero_grad()
    criterion(model(batch), targets).backward()
    optimizer.step()
