"""Scores people against films. The table of films is too short for the ids that it gets."""

import torch
from torch import nn


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.people = nn.Embedding(1000, 16)
        self.films = nn.Embedding(200, 16)

    def forward(self, people: torch.Tensor, films: torch.Tensor) -> torch.Tensor:
        return torch.sum(self.people(people) * self.films(films), dim=1)


model = Ranker().cuda()
print(model(torch.tensor([3, 640, 17]).cuda(), torch.tensor([12, 640, 5]).cuda()))
