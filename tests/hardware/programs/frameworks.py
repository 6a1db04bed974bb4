"""frameworks.py FRAMEWORK CASE: a program that fails for real on a GPU, unless CASE is "healthy".

The comments mark the line that each case must blame.
"""

import ctypes
import sys

framework, case = sys.argv[1:]
is_healthy = case == "healthy"
OFFSET = 0 if is_healthy else -(1 << 38)

if framework == "torch":
    import torch
    from torch import nn

    print("torch", torch.__version__)
    table = nn.Embedding(50, 64).cuda()
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)).cuda()
    ids = torch.zeros(8 if case == "few-ids" else 200, dtype=torch.long)
    labels = torch.zeros_like(ids)
    ids[3] = 77 if case.endswith("-ids") else 7
    labels[3] = 199 if case == "label" else 9
    ids, labels = ids.cuda(), labels.cuda()
    vectors = table(ids)  # <- few-ids many-ids
    logits = model(vectors.detach())
    loss = nn.functional.cross_entropy(logits, labels)  # <- label
    loss.backward()
    torch.cuda.synchronize()
    values, graph = torch.ones(64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values += 1
    graph.replay()
    torch.cuda.synchronize()

elif framework == "triton":
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def wild_store(values, offset):
        tl.store(values + offset, 1.0)  # <- in-wild_store

    print("triton", triton.__version__)
    values = torch.zeros(4, device="cuda")
    wild_store[(1,)](values, OFFSET)  # <- triton
    values += 1
    torch.cuda.synchronize()

elif framework == "cupy":
    import cupy

    print("cupy", cupy.__version__)
    source = 'extern "C" __global__ void wild_store(float* values, long long offset) { values[offset] = 1; }'
    values = cupy.zeros(4, dtype=cupy.float32) + 1
    cupy.RawKernel(source, "wild_store")((1,), (1,), (values, cupy.int64(OFFSET)))  # <- cupy
    assert float(values.sum()) == 4

elif framework == "jax":
    import jax

    print("jax", jax.__version__)
    with jax.default_device(jax.devices("cuda")[0]):
        total = jax.jit(lambda values: values.max())
        values = jax.numpy.ones(1 << 26)
        assert float(total(values)) == 1
        if not is_healthy:  # JAX checks its indices, so its memory is taken away behind its back
            driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
            driver.cuCtxSetCurrent(context)
            assert driver.cuMemFree_v2(ctypes.c_uint64(values.unsafe_buffer_pointer())) == 0
        assert float(total(values)) == 1

print("done")
