"""Keeps each batch's loss, and with it that batch's activations, until the GPU is full."""

import torch
from torch import nn


def validate(model: nn.Module, batches: int) -> float:
    losses = []
    for _ in range(batches):
        images = torch.rand(8192, 1024, device="cuda")
        losses.append(nn.functional.mse_loss(model(images), images))
    return float(torch.stack(losses).mean())


autoencoder = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)).cuda()
print(validate(autoencoder, batches=10_000))
