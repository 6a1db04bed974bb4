"""in_model.py CASE...: each case is a forked child, whose rank is its place in the list, that fails inside a model."""

import os
import sys
from importlib import import_module

import torch
import torch.nn.functional as F
from forked_cases import is_child
from torch import nn
from torch.utils.checkpoint import checkpoint


def ids(*values):
    return torch.tensor(values).cuda()


class Ratings(nn.Module):
    def __init__(self):
        super().__init__()
        self.films = nn.Embedding(30, 8)
        self.sides = nn.ModuleDict({"people": nn.Embedding(20, 8), "films": self.films})

    def forward(self, people, films):
        return self.sides["people"](people) * self.sides["films"](films)  # <- two look-ups


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act = nn.Linear(8, 8), nn.GELU()

    def forward(self, x):
        hidden = self.act(self.up(x))  # <- gelu
        return hidden * x


class Tower(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        self.blocks, self.reentrant = nn.ModuleList(Block() for _ in range(3)), reentrant

    def forward(self, x):
        for block in self.blocks:
            x = block(x) if self.reentrant is None else checkpoint(block, x, use_reentrant=self.reentrant)
        return x


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()  # <- own forward

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0].cos()  # <- own backward


def leaf():
    return torch.ones(4, 8, device="cuda", requires_grad=True)


def train(model):
    loss = model(leaf()).sum()
    loss.backward()  # <- backward


def sliced(x):
    column = x[:, 0]
    (x > 0).all()  # the first launch after the slice's node, and none of its own
    return column


def too_much():
    model = nn.Sequential(nn.Identity(), nn.Sequential(nn.Upsample(scale_factor=1 << 20)))
    model(torch.ones(1, 1, 4, 4, device="cuda"))


def aborting():
    try:
        Ratings().cuda()(ids(20), ids(0)).cpu()
    finally:
        os.abort()


class Lookups(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.tags = nn.Embedding(100, 8), nn.Embedding(12, 8), nn.Linear(8, 3)

    def forward(self, words, places, labels):
        hidden = self.words(words)  # <- compiled words
        hidden = hidden + self.places(places)  # <- compiled places
        scores = self.tags(hidden)  # <- compiled product
        return F.cross_entropy(scores, labels)  # <- compiled loss


def compiled(word=99, place=11, label=2):
    loss = torch.compile(Lookups().cuda())(ids(1, 2, word, 3), ids(0, place, 1, 2), ids(-100, 0, 1, label))
    loss.backward()  # <- compiled backward


def pick(table, rows):
    return table[rows].sum()  # <- compiled index


# Each with the kernel that is to fault, unless the data is at fault.
CASES = {
    "first look-up": (lambda: Ratings().cuda()(ids(20), ids(0)), ""),
    "shared look-up": (lambda: Ratings().cuda()(ids(0), ids(30)), ""),
    "direct forward": (lambda: Ratings().cuda().forward(ids(20), ids(0)), ""),
    "abort": (aborting, ""),
    "memory": (too_much, ""),
    "backward": (lambda: train(Tower().cuda()), "GeluBackward:3"),
    "checkpoint": (lambda: train(Tower(False).cuda()), "GeluBackward:2"),
    "reentrant": (lambda: train(Tower(True).cuda()), "GeluBackward:2"),
    "recomputed": (lambda: train(Tower(False).cuda()), "GeluCUDAKernel:5"),
    "recomputed reentrant": (lambda: train(Tower(True).cuda()), "GeluCUDAKernel:5"),
    "given gradient": (lambda: Tower().cuda()(leaf()).backward(leaf()), "GeluBackward"),
    "own function": (lambda: train(Sine.apply), "cos_kernel"),
    "slice": (lambda: train(sliced), "direct_copy"),
    "compiled words": (lambda: compiled(word=100), ""),
    "compiled places": (lambda: compiled(place=14), ""),
    "compiled loss": (lambda: compiled(label=3), ""),
    "compiled product": (compiled, "gemm"),
    "compiled backward": (compiled, "gemm:2"),
    "compiled index": (lambda: torch.compile(pick, dynamic=True)(leaf().detach(), ids(1, -4, 7)), ""),
}

# Each child would import these again. Without the variable they would start CUDA, which no child could then use.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
import_module("torch._inductor.compile_fx" if any("compiled" in case for case in sys.argv) else "torch._dynamo")

for rank, case in enumerate(sys.argv[1:]):
    if is_child():
        run, kernel = CASES[case]
        os.environ.update(RANK=str(rank), CUDA_SIM_FAULTS=f"illegal-address@{kernel}" if kernel else "")
        run()
        torch.cuda.synchronize()
        sys.exit()
    os.wait()
