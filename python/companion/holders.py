"""Accounts for the blocks of PyTorch's allocator, once an out-of-memory error has ended the program."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch

from . import attempt, ending, names, notes
from .loaders import Pass
from .tensors import attributes_of, has_own_memory, instances, leaves

MOST_NAMES = 40
LONGEST_NAME = 120
MOST_ADDRESSES = 8

saved_names: dict[type, list[str]] = {}  # by a graph's kind of node


class Blocks:
    """Each counts once, for the first to claim it."""

    def __init__(self, segments: list[dict[str, Any]]) -> None:
        blocks = (block for segment in segments for block in segment["blocks"] if block["state"] == "active_allocated")
        self.unclaimed = {block["address"]: block["size"] for block in blocks}
        self.starts = [0, *sorted(self.unclaimed)]
        self.total = sum(self.unclaimed.values())

    def claim(self, tensors: Iterable[Any]) -> int:
        claimed = 0
        for tensor in tensors:
            if isinstance(tensor, torch.Tensor) and tensor.is_cuda and has_own_memory(tensor):
                address = tensor.data_ptr()
                start = self.starts[bisect_right(self.starts, address) - 1]
                if start <= address < start + self.unclaimed.get(start, 0):
                    claimed += self.unclaimed.pop(start)
        return claimed


def saved_by(node: Any) -> Iterable[Any]:
    """Reading a plain `_saved_` attribute would run a checkpointed forward pass again."""
    kind = type(node)
    if kind not in saved_names:
        saved_names[kind] = [name for name in dir(kind) if name.startswith("_raw_saved_")]
    for name in saved_names[kind]:
        saved = attempt(getattr, node, name) or ()
        for one in saved if isinstance(saved, tuple) else [saved]:
            yield from (leaf for _, leaf in leaves(one.data))  # a hook may have packed it
    yield from (leaf for _, leaf in leaves(attributes_of(node)))  # a custom function's `ctx`
    yield getattr(node, "variable", None)


class Graphs:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks
        self.seen: set[Any] = {None}

    def claim(self, tensors: list[Any]) -> tuple[int, int]:
        """The bytes that their graphs keep, and how many forward passes those record."""
        claimed = separate = 0
        uses: Counter[Any] = Counter()  # of each weight
        for tensor in tensors:
            waiting, own, is_separate = [attempt(getattr, tensor, "grad_fn")], set(), True
            while waiting:
                node = waiting.pop()
                if type(node).__name__ == "AccumulateGrad":
                    uses[node] += 1
                elif node in self.seen and node not in own and node is not None:
                    is_separate = False
                if node not in self.seen:
                    self.seen.add(node)
                    own.add(node)
                    claimed += attempt(self.blocks.claim, saved_by(node)) or 0
                    waiting += [earlier for earlier, _ in node.next_functions]
            separate += is_separate and bool(own)
        return claimed, max([separate, *uses.values()])


def with_inner(values: Iterable[Any]) -> list[Any]:
    """And what sharded or quantised tensors wrap."""
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    wrappers = (tensor for tensor in tensors if not has_own_memory(tensor) and hasattr(tensor, "__tensor_flatten__"))
    return tensors + [getattr(tensor, name) for tensor in wrappers for name in tensor.__tensor_flatten__()[0]]


def rows_of_model(objects: list[Any], blocks: Blocks) -> Iterable[dict[str, object]]:
    optimizers = [attributes_of(one) for one in objects if isinstance(one, torch.optim.Optimizer)]
    weights = [one for one in objects if isinstance(one, torch.nn.Parameter)]
    weights += [weight for one in optimizers for group in one.get("param_groups", ()) for weight in group["params"]]
    states = (state for one in optimizers for state in list(one.get("state", {}).values()))
    modules = (attributes_of(one) for one in objects if isinstance(one, torch.nn.Module))
    for kind, tensors in {
        "parameters": weights,
        "gradients": (weight.grad for weight in weights if weight.is_leaf),
        "optimizer": (leaf for state in states for _, leaf in leaves(state)),
        "buffers": (buffer for one in modules for buffer in one.get("_buffers", {}).values()),
    }.items():
        yield {"kind": kind, "bytes": attempt(lambda some: blocks.claim(with_inner(some)), tensors) or 0}


def order_of_claims(variable: names.Variable) -> tuple[bool, bool, int, int]:
    """Lasting names before those of one step. Of two tensors of one graph, the later keeps the more of it."""
    node = attempt(getattr, variable.tensors[-1], "grad_fn")
    made = attempt(lambda: node._sequence_nr()) or 0
    return variable.is_in_step, not variable.name, -len(variable.tensors), -made


def rows_of_variables(walk: names.Walk, variables: list[names.Variable], graphs: Graphs) -> list[dict[str, Any]]:
    in_backward = {
        id(frame.f_locals.get("self"))
        for frame in filter(names.is_torchs, walk.frames)
        if frame.f_code.co_name == "backward"
    }
    rows = []
    for variable in sorted(variables, key=order_of_claims):
        tensors = variable.tensors
        own = graphs.blocks.claim(tensors)
        saved, passes = graphs.claim(tensors)
        latest = tensors[len(tensors) // 2 :]
        spread = latest[:: max(len(latest) // MOST_ADDRESSES, 1)][-MOST_ADDRESSES:]
        rows.append(
            {
                "kind": "variable",
                "name": variable.name[:LONGEST_NAME],
                "function": variable.function,
                "bytes": own + saved,
                "graph_bytes": saved,
                "tensors": len(tensors),
                "passes": passes,
                "is_collection": variable.is_collection,
                "is_in_step": variable.is_in_step or id(tensors[0]) in in_backward,
                "is_in_library": variable.is_in_library,
                "latest": [tensor.data_ptr() for tensor in spread if has_own_memory(tensor)],
            }
        )
    return rows


def rows_of_names(chain: list[BaseException], graphs: Graphs) -> list[dict[str, Any]]:
    walk = names.Walk(names.frames_of(chain))
    rows = rows_of_variables(walk, walk.through_frames(), graphs)
    if sum(graphs.blocks.unclaimed.values()) > graphs.blocks.total // 50:  # else it is not worth the time
        rows += rows_of_variables(walk, walk.through_modules(), graphs)
    return sorted(rows, key=lambda row: -row["bytes"])


def note(chain: list[BaseException], passes: list[Pass]) -> None:
    if not torch.cuda.is_initialized() or torch._C._cuda_getAllocatorBackend() != "native":
        return
    stated = re.search(r"GPU (\d+) has a total", " ".join(map(ending.describe, chain)))
    device = int(stated[1]) if stated else torch._C._cuda_getDevice()
    blocks = Blocks([segment for segment in torch.cuda.memory_snapshot() if segment["device"] == device])
    graphs = Graphs(blocks)
    objects = instances(torch.Tensor, torch.nn.Module, torch.optim.Optimizer)
    rows = list(rows_of_model(objects, blocks))
    variables = attempt(rows_of_names, chain, graphs) or []
    rest = [one for one in objects if isinstance(one, torch.Tensor) and one.is_cuda]
    unnamed = blocks.claim(rest) + graphs.claim(rest)[0] + sum(row["bytes"] for row in variables[MOST_NAMES:])
    rows += [{"kind": "unnamed", "bytes": unnamed}, {"kind": "outside", "bytes": sum(blocks.unclaimed.values())}]
    growth = passes[-1].allocated if passes and passes[-1].device == device else {}
    whole = {"device": device, "allocated": blocks.total, "batches": list(growth), "by_batch": list(growth.values())}
    notes.write(notes.HOLDERS, [whole, *(row for row in rows + variables[:MOST_NAMES] if row["bytes"])])
