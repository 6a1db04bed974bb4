"""bad_data.py CASE...: each case is a forked child that gives one of PyTorch's kernels a bad value.

With --healthy the same cases get good values.
"""

import os
import sys

import torch
from forked_cases import is_child
from torch.nn import functional

HEALTHY = "--healthy" in sys.argv


def zeros(*shape):
    return torch.zeros(shape, device="cuda")


def with_last(shape, bad, dtype=torch.long, rest=0):
    values = torch.full(shape, rest, dtype=dtype)
    values.view(-1)[-1] = rest if HEALTHY else bad
    return values.cuda()


def loss(shape, bad=255, dtype=torch.long, rest=0, **options):
    scores, labels = zeros(*shape[:1], 3, *shape[1:]), with_last(shape, bad, dtype, rest)
    functional.nll_loss(scores, labels, **options)  # <- loss


def embed(ids, rows=1000, width=8):
    functional.embedding(ids, zeros(rows, width))  # <- embed


def index(*indices):
    return zeros(5, 7)[indices]  # <- index


def cross_entropy(scores, targets):
    functional.binary_cross_entropy(scores, targets)  # <- entropy


def halves(shape, bad=0.5):
    return with_last(shape, bad, torch.float, 0.5)


CASES = {
    "single": lambda: loss(()),
    "unreduced": lambda: loss((7,), reduction="none"),
    "bytes": lambda: loss((7,), dtype=torch.uint8),
    "segmentation": lambda: loss((2, 4, 4)),
    "unreduced-map": lambda: loss((2, 4, 4), reduction="none"),
    "huge": lambda: loss((700_000,)),
    "from-one": lambda: loss((7,), bad=3, rest=1),
    "minus-one": lambda: loss((7,), bad=-1),
    "ignored": lambda: loss((7,), ignore_index=255),
    "one-hot": lambda: functional.one_hot(with_last((6,), 4), 4),
    "few-ids": lambda: embed(with_last((8,), 5000)),
    "many-ids": lambda: embed(with_last((4, 50), 1002)),
    "narrow-rows": lambda: embed(with_last((200,), -100), width=3),
    "int-ids": lambda: embed(with_last((200,), 5000, torch.int32), width=3),
    "positions": lambda: embed(torch.arange(512 if HEALTHY else 600).cuda(), rows=512),
    "bag": lambda: functional.embedding_bag(with_last((8,), 12), zeros(10, 4), with_last((1,), 0)),
    "rows": lambda: zeros(5, 8)[with_last((200,), 5)],
    "index": lambda: index(with_last((6,), -6)),
    "negative-index": lambda: index(with_last((6,), -5)),
    "second-index": lambda: index(with_last((6,), 4), with_last((6,), 9)),
    "gather": lambda: zeros(4, 3).gather(1, with_last((4, 2), 3)),
    "strided": lambda: zeros(4, 3).gather(1, with_last((4, 2), 3)[:, 1:]),
    "scatter": lambda: zeros(4, 3).scatter_(1, with_last((4, 2), -1), zeros(4, 2)),
    "index-add": lambda: zeros(4, 3).index_add_(0, with_last((2,), 4), zeros(2, 3)),
    "nan": lambda: cross_entropy(halves((9,), float("nan")), halves((9,))),
    "logit": lambda: cross_entropy(halves((3, 2), -2.5)[:, 1], halves((3,))),
    "mask": lambda: cross_entropy(halves((9,)), halves((9,), 255)),
    "weights": lambda: torch.multinomial(halves((9,), -1), 3, replacement=True),
    "sample": lambda: torch.multinomial(halves((9,)), 1),
    "own-check": lambda: torch._assert_async(halves((1,)), "the batch must not be empty"),
}

for case in (word for word in sys.argv[1:] if word in CASES):
    if is_child():
        os.environ["RANK"] = str(list(sys.argv[1:]).index(case))
        CASES[case]()
        torch.cuda.synchronize()
        sys.exit()
    print(case, os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
