"""memory_holders.py CASE...: loops that fill a GPU of 1 GiB."""

import sys

import torch
import torch.nn.functional as F
from forked_cases import run_each
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

ROWS = 4096  # each hidden layer's output takes 32 MiB


class Meter:
    def __init__(self):
        self.losses = []


def network(depth=1):
    layers = [layer for _ in range(depth) for layer in (nn.Linear(8, 2048), nn.GELU(), nn.Linear(2048, 8))]
    return nn.Sequential(*layers).cuda()


def loss_of(model):
    return F.mse_loss(model(torch.empty(ROWS, 8, device="cuda")), torch.empty(ROWS, 8, device="cuda"))


def block(mebibytes):
    return torch.empty(mebibytes << 18, device="cuda")


def losses_in_an_object():
    model, meter = network(), Meter()
    optimizer = torch.optim.Adam(model.parameters())
    loss_of(model).backward()
    optimizer.step()
    for _ in range(100):
        meter.losses.append(loss_of(model))


def running_total():
    model, total = network(), 0
    for _ in range(100):
        total += loss_of(model)


def predictions():
    history = {"outputs": [], "steps": []}
    for _ in range(100):
        history["outputs"].append(block(32))


def concatenated():
    everything = block(1)
    for _ in range(100):
        everything = torch.cat([everything, block(32)])


def over_a_loader():
    kept = []
    for _ in DataLoader(range(100)):
        kept.append(block(32))


def preloaded_data():
    data = [block(32) for _ in range(24)]
    model = network(8)
    for _ in data:
        loss_of(model).backward()


def one_deep_step():
    loss_of(network(20)).backward()


def large_model():
    model = nn.ParameterList(block(32) for _ in range(10))
    optimizer = torch.optim.Adam(model.parameters(), foreach=False)
    for weight in model:
        weight.grad = torch.empty_like(weight)
    optimizer.step()


def checkpointed():
    def once(inputs):
        if torch._C._current_graph_task_id() < 0 and has_failed:
            print("a checkpoint ran again", file=sys.stderr)
        return inputs.sin().cos()

    has_failed, outputs = False, []
    try:
        while True:
            outputs.append(checkpoint(once, block(32).requires_grad_(), use_reentrant=False).sum())
    finally:
        has_failed = True


def within_one_line():
    return [block(300), block(300), block(300), block(300)]


def caught_before_exiting():
    try:
        predictions()
    except torch.OutOfMemoryError as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def with_an_unknown_pytorch():
    torch.__version__ = "3.0.0"
    predictions()


run_each(globals())
