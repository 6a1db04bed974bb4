"""failing_jobs.py label|memory: prints the time before each step, until one fails. `load`: a batch's microseconds."""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

job = sys.argv[1]
model = torch.nn.Linear(16, 10).cuda()
labels = torch.arange(4096) % 10
labels[77] = 9999 if job == "label" else 0
loader = DataLoader(TensorDataset(torch.randn(4096, 16), labels), 4)
if job == "load":
    seconds = []
    for _ in range(9):
        start = time.monotonic()
        sum(1 for _ in loader)
        seconds.append(time.monotonic() - start)
    print(1e6 * min(seconds) / len(loader))
    sys.exit()

losses = []
for inputs, targets in loader:
    print(time.monotonic(), flush=True)
    loss = torch.nn.functional.cross_entropy(model(inputs.cuda()), targets.cuda())
    loss.item()
    if job == "memory":
        losses.append(loss * torch.empty(8 << 20, device="cuda")[0])
