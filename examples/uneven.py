"""Data-parallel training in which rank 1 has one batch more than rank 0."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl", timeout=timedelta(seconds=5))
model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1).cuda())

for _ in range(4 + dist.get_rank()):
    loss = model(torch.randn(8, 16).cuda()).square().mean()
    loss.backward()
    torch.cuda.synchronize()
dist.destroy_process_group()
