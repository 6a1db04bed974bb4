import torch

kept = torch.ones(64, device="cuda")
dropped = torch.ones(1 << 23, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    kept.neg_()
    dropped.sigmoid_()  # <- use
del dropped
torch.cuda.empty_cache()
graph.replay()
torch.cuda.synchronize()
