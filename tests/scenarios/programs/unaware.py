"""Prints what a program could notice of the companion: results, random state, tracebacks, warnings and compilations."""

import contextlib
import gc
import traceback
import warnings
import weakref

import torch
from torch.utils.data import DataLoader, Dataset


class Noisy(Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        print("fetching", index)
        if index == 8:
            warnings.warn("from afar", stacklevel=5)
            raise KeyError(index)
        return torch.randint(10, (3,))


def backend(graph, inputs):
    print(graph.code)
    return graph


@torch.compile(backend=backend)
def epoch(loader):
    total = torch.zeros(3).cuda()
    for batch in loader:
        total = total + batch.cuda().sum(0)
    return total


torch.manual_seed(0)
print(torch.cuda.is_available(), torch.cuda.is_initialized())
print(epoch(DataLoader(Noisy(), 2, shuffle=True, collate_fn=lambda samples: torch.stack(samples))).tolist())
try:
    list(DataLoader(Noisy(), sampler=[0, 8]))
except KeyError:
    traceback.print_exc()
gc.disable()
data = Noisy()
batches = [weakref.ref(batch) for batch in DataLoader(data, 4)]
data = weakref.ref(data)
print(data(), [batch() for batch in batches])
with contextlib.suppress(torch.OutOfMemoryError):
    torch.empty(1 << 40, device="cuda")
print(torch.rand(2), torch.cuda.memory_allocated(), dict(torch._dynamo.utils.counters["frames"]))
