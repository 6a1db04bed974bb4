import torch
import triton
import triton.language as tl


@triton.jit
def culprit(values):
    tl.store(values, 1.0)  # <- store


values = torch.empty(4, device="cuda")  # <- start
culprit[(1,)](values)  # <- launch
torch.cuda.synchronize()
