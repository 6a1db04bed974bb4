"""gloo_ranks.py: three ranks over Gloo leave flight records of each story, in which rank 1 is the odd one."""

import datetime
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

SIZE = 3


def run(story, rank):
    Path(story).mkdir(exist_ok=True)
    meeting = Path(f"{story}.meeting").absolute().as_uri()
    dist.init_process_group("gloo", meeting, datetime.timedelta(seconds=60), SIZE, rank)
    values = torch.ones(4)
    for _ in range(2):
        dist.all_reduce(values)
    if story == "timed-out":
        dist.group.WORLD._get_backend(torch.device("cpu"))._set_default_timeout(datetime.timedelta(seconds=0.3))
    if story == "healthy" or rank != 1:
        work = dist.all_reduce(values, async_op=True)  # <- reduce
        if story == "healthy":
            work.wait()
        while story == "timed-out" and not work.is_completed():
            time.sleep(0.05)
    time.sleep(0.2)  # an entry is retired just after its work
    recorder = torch._C._distributed_c10d
    Path(f"{story}/trace_{rank}").write_bytes(recorder._dump_fr_trace())
    Path(f"{story}-{rank}.json").write_bytes(recorder._dump_fr_trace_json())
    while len(list(Path().glob(f"{story}-*.json"))) < SIZE:
        time.sleep(0.05)
    os._exit(0)


children = []
for story in ("healthy", "waiting", "timed-out"):
    for rank in range(SIZE):
        children.append(os.fork())
        if children[-1] == 0:
            run(story, rank)
raise SystemExit(sum(os.waitpid(child, 0)[1] != 0 for child in children))
