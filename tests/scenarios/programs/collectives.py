"""Under torchrun: prints, for each case, whether NCCL gave this rank the right numbers."""

import copy
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import ReduceOp

dist.init_process_group("nccl")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
torch.cuda.set_device(RANK)

# Row R is what rank R brings.
ALL = torch.arange(SIZE * SIZE * 2).reshape(SIZE, SIZE * 2) * 5 % 7 - 2


def own(dtype=torch.long):
    return ALL[RANK].to("cuda", dtype)


def reductions():
    expected = {ReduceOp.SUM: ALL.sum(0), ReduceOp.PRODUCT: ALL.prod(0), ReduceOp.MAX: ALL.amax(0)}
    for dtype in (torch.int8, torch.int32, torch.long, torch.half, torch.bfloat16, torch.float, torch.double):
        for operator, result in {**expected, ReduceOp.MIN: ALL.amin(0)}.items():
            dist.all_reduce(values := own(dtype), operator)
            yield values, result.to(dtype)
        if dtype.is_floating_point:
            dist.all_reduce(values := own(dtype), ReduceOp.AVG)
            yield values, ALL.double().mean(0).to(dtype)
    dist.reduce(values := own(), 1)
    yield values, ALL.sum(0) if RANK == 1 else ALL[RANK]
    dist.reduce_scatter_tensor(part := own()[:2], own())
    yield part, ALL.sum(0).chunk(SIZE)[RANK]


def movements():
    dist.broadcast(values := own(), 1)
    yield values, ALL[1]
    dist.all_gather_into_tensor(values := torch.empty_like(ALL, device="cuda"), own())
    yield values, ALL
    dist.all_to_all_single(values := own(), own())
    yield values, ALL.chunk(SIZE, 1)[RANK].flatten()
    dist.scatter(values := own(), list(ALL.cuda()) if RANK == 0 else None)
    yield values, ALL[RANK]
    dist.all_gather_object(ranks := [None] * SIZE, [RANK] * (RANK + 1))
    yield torch.tensor([len(each) for each in ranks]), torch.arange(SIZE) + 1


def ring():
    steps = [dist.P2POp(dist.irecv, values := own(), PREVIOUS), dist.P2POp(dist.isend, own(), NEXT)]
    for work in dist.batch_isend_irecv(steps):
        work.wait()
    yield values, ALL[PREVIOUS]


def waiting():
    """A collective waits for a late rank, but not for the host of a rank that has enqueued its own."""
    store = dist.distributed_c10d._get_default_store()
    values = own() * 2
    if RANK == 0:
        work = dist.all_reduce(values, async_op=True)
        time.sleep(0.05)
        yield torch.tensor(work.is_completed()), torch.tensor(False)
        store.set("enqueued", "")
        store.wait([f"reduced {rank}" for rank in range(1, SIZE)])
        work.wait()
    else:
        store.wait(["enqueued"])
        dist.all_reduce(values)
        torch.cuda.synchronize()
        store.set(f"reduced {RANK}", "")
    yield values + 1, ALL.sum(0) * 2 + 1


def graph():
    values, captured = own(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, capture_error_mode="thread_local"):
        dist.all_reduce(values)
    captured.replay()
    captured.replay()
    yield values, ALL.sum(0) * SIZE


def data_parallel():
    """The ranks start from different weights, and the first has a step more than the others."""
    torch.manual_seed(RANK)
    model = nn.parallel.DistributedDataParallel(nn.Linear(SIZE * 2, 3).cuda())
    alone = copy.deepcopy(model.module).cpu()
    optimizers = [torch.optim.SGD(each.parameters(), 0.01) for each in (model, alone)]
    with model.join():
        for _ in range(3 + (RANK == 0)):
            model(own(torch.float)).square().sum().backward()
            optimizers[0].step()
            optimizers[0].zero_grad()
    for rows in (ALL, ALL, ALL, ALL[:1]):
        (alone(rows.float()).square().sum() / SIZE).backward()
        optimizers[1].step()
        optimizers[1].zero_grad()
    yield model.module.weight, alone.weight


for case in (reductions, movements, ring, waiting, graph, data_parallel):
    for actual, expected in case():
        torch.testing.assert_close(actual.cpu(), expected)
    print(f"{case.__name__}: right\n", end="", flush=True)
dist.barrier()
dist.destroy_process_group()
