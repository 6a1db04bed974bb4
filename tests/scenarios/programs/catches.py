"""catches.py WHAT: meets an error of CUDA's, and does not let it end the program at once."""

import sys
import traceback

import torch

what = sys.argv[1]
ones = torch.ones(4, device="cuda")

if what == "serve":
    try:
        torch.nn.Embedding(10, 2).cuda()(torch.tensor([1, 77]).cuda()).sum().item()
    except RuntimeError:
        sys.stdin.read()
    sys.exit()

try:
    torch.empty(1 << 40, device="cuda")
except torch.OutOfMemoryError:
    if what == "finally":
        ones.add(1).cpu()
        raise
    traceback.print_exc()

if what == "exit":
    sys.exit("the model is no better than the last one")
for step in range(5):
    ones += 1
    print(f"step {step}", file=sys.stderr)
{"accuracy": 1}["loss"]
