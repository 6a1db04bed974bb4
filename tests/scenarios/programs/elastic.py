"""elastic.py STORY...: what rank 1 does in the second step of each attempt."""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist

attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
rank = int(os.environ["RANK"])
dist.init_process_group("nccl", f"file://{os.environ['TMPDIR']}/meeting{attempt}", rank=rank, world_size=2)
torch.cuda.set_device(rank)
logits = torch.zeros(4, 2, device="cuda")
for step in range(2):
    story = sys.argv[1 + attempt] if (rank, step) == (1, 1) else ""
    labels = torch.tensor([0, 1, 199 if story == "label" else 0, 1]).cuda()
    loss = torch.nn.functional.cross_entropy(logits, labels)  # <- loss
    if story in ("missing-file", "killed"):
        time.sleep(1)  # until the other has joined
    if story == "missing-file":
        open("shard-7.bin").close()  # <- open
    if story == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(loss)
    torch.cuda.synchronize()
dist.destroy_process_group()
