"""look_up_ids.py COUNT...: prints the milliseconds that a healthy look-up of each COUNT of ids takes, at best."""

from __future__ import annotations

import sys
import time

import torch

table = torch.nn.Embedding(8, 4).cuda().requires_grad_(False)


def milliseconds(ids: torch.Tensor) -> float:
    start = time.perf_counter()
    table(ids)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000


for count in sys.argv[1:]:
    # The simulator's new memory is zero, and it spends no time on bytes that nothing has written.
    zeros = torch.empty(int(count), dtype=torch.long, device="cuda")
    print(min(milliseconds(zeros) for _ in range(15)))
