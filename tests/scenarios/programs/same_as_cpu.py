"""Prints, for each case, whether the simulated GPU's numbers are the CPU's."""

import traceback
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn


def randn(device, *shape, dtype=torch.float):
    return torch.randn(shape).to(device, dtype)


def positions(device):
    mask = torch.tensor([[0, 0, 1, 1], [1, 1, 1, 1]]).to(device)
    return [(mask.cumsum(-1) - 1).clamp(min=0), torch.arange(5, device=device) * 2, torch.eye(3, device=device)]


def read_midway(device):
    values = torch.tensor([3, 0, 3, 7, 7, 0, 1]).to(device)
    many = (torch.arange(100_000, device=device) % 7 == 0).nonzero()
    unique = [*values.unique(return_counts=True), values.unique_consecutive(), (values > -1).unique()]
    counted = [values.nonzero(), values[:0].nonzero(), values[values > 2], many, values.repeat_interleave(values)]
    return [*unique, *counted, values.bincount(), torch.tensor([values.equal(values + step) for step in (0, 1, 0)])]


def written_in_pieces(device):
    table = torch.empty(4, 3, device=device, dtype=torch.long)
    for column in range(3):
        table[:, column] = column
    table[[0, 2], [1, 1]] += 1
    return [randn(device, 4, 5).gather(1, table), *randn(device, 3, 9).sort(), *randn(device, 3, 9).topk(2)]


def trained(device, model, inputs, optimizer=torch.optim.AdamW):
    model.to(device, inputs.dtype if inputs.is_floating_point() else None)
    optimizer = optimizer(model.parameters(), lr=0.01)
    for _ in range(3):
        loss = F.cross_entropy(model(inputs.to(device)).flatten(1), torch.arange(len(inputs), device=device))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    return [loss, *model.state_dict().values()]


def language(device, **options):
    model = nn.Sequential(nn.Embedding(20, 16), nn.LayerNorm(16), nn.Linear(16, 8), nn.GELU(), nn.RMSNorm(8))
    return trained(device, model, torch.randint(20, (4, 6)), partial(torch.optim.AdamW, **options))


def vision(device, benchmark=False):
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.ConvTranspose2d(4, 2, 2)]
    with torch.backends.cudnn.flags(enabled=True, benchmark=benchmark):
        model = nn.Sequential(*layers)
        inputs = torch.randn(4, 3, 8 + benchmark, 8)
        return [*trained(device, model, inputs, torch.optim.SGD), model.eval()(inputs.to(device))]


def attention(device, dtype, key_heads=4, masked=False):
    inputs = [randn(device, 2, heads, 16, 32, dtype=dtype).requires_grad_() for heads in (4, key_heads, key_heads)]
    mask = (torch.rand(16, 16) < 0.8).to(device) if masked else None
    result = F.scaled_dot_product_attention(*inputs, mask, is_causal=not masked, enable_gqa=key_heads != 4)
    return [result, *torch.autograd.grad(result, inputs, randn(device, *result.shape, dtype=dtype))]


def autocast(device):
    layer = nn.Linear(8, 8).to(device)
    with torch.autocast(device, torch.bfloat16):
        result = layer(randn(device, 4, 8))
    result.softmax(-1, dtype=torch.float)[:, 0].sum().backward()
    return [result, layer.weight.grad.bfloat16()]


def random(device):
    """What holds of any generator's numbers. The last shows that the CPU's was left alone."""
    draws = []
    for _ in range(2):
        torch.manual_seed(1)
        draws.append(F.dropout(torch.rand(10_000, device=device) + 1))
    certain = torch.tensor([0.0, 0, 1, 0]).to(device)
    facts = [
        draws[0].eq(draws[1]).all(),
        draws[0].count_nonzero().sub(5000).abs() < 300,
        torch.randn(9, device=device).ne(torch.randn(9, device=device)).all(),
        torch.randperm(50, device=device).sort().values,
        certain.multinomial(1),
        certain.multinomial(4, replacement=True),
    ]
    torch.manual_seed(2)
    if device == "cuda":
        F.dropout(torch.rand(3, device=device)).sum().item()
    return [*facts, torch.rand(3)]


def graph(device):
    total = torch.ones(3, device=device)
    if device == "cpu":
        return [total * 4]
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        total.add_(F.layer_norm(total, [3]) + total)
    captured.replay()
    captured.replay()
    return [total]


def two_gpus(device):
    values = randn(device, 4, 6).t().to("cuda:1" if device == "cuda" else device, torch.double)
    return [(values @ values.t()).to(device)]


CASES = {
    "positions": positions,
    "read midway": read_midway,
    "written in pieces": written_in_pieces,
    "foreach optimizer": language,
    "fused optimizer": partial(language, fused=True),
    "convolution": vision,
    "benchmarked convolution": partial(vision, benchmark=True),
    "attention in floats": partial(attention, dtype=torch.float, masked=True),
    "attention in halves": partial(attention, dtype=torch.half, key_heads=2),
    "masked attention in halves": partial(attention, dtype=torch.bfloat16, masked=True),
    "autocast": autocast,
    "random": random,
    "graph": graph,
    "two gpus": two_gpus,
}


def results_of(case, device):
    torch.manual_seed(0)
    return [tensor.detach().cpu() for tensor in case(device)]


for name, case in CASES.items():
    try:
        for actual, expected in zip(results_of(case, "cuda"), results_of(case, "cpu")):
            tolerance = 0.05 if expected.element_size() == 2 else 1e-4
            torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)
        print(f"{name}: same")
    except Exception:
        traceback.print_exc()
        print(f"{name}: differs")
