"""Each case is a forked child whose bad value is computed on the GPU. It prints how far it got."""

import os
import sys

import torch
from forked_cases import is_child
from torch.nn import functional


def ids(count):
    return torch.ones(count, dtype=torch.long, device="cuda").cumsum(0)


def table(rows):
    return torch.ones(rows, 8, device="cuda")


def unknown():
    """Neither what an earlier tensor left in memory is judged, nor what comes of one too large to work out."""
    rows, large = table(4), torch.ones(5_000_000, dtype=torch.long, device="cuda")
    ids(40)
    rows[torch.empty(40, dtype=torch.long, device="cuda")]
    rows[9 - 9 * large[:40]]


CASES = {
    "positions": lambda: functional.embedding(ids(40), table(40)),
    "index-add": lambda: table(40).index_add_(0, ids(40), table(40)),
    "sampling": lambda: (table(1) / 0).softmax(-1).multinomial(1),
    "unknown": unknown,
}

for name, case in CASES.items():
    if is_child():
        case()
        print(name, "enqueued with a peak of", torch.cuda.max_memory_allocated(), flush=True)
        torch.cuda.synchronize()
        sys.exit()
    print(name, "ended with", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
