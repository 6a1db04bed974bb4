"""Captures, and what a graph tells of its nodes."""

from __future__ import annotations

import ctypes
from typing import Any

from driver import Gpu, Word, value_at
from probing import (
    NOT_IN_CAPTURE,
    Seen,
    probe,
    scratch,
)

UNSAFE = ["free", "allocate_pinned", "register", "wait_for_other", "poll_other"]


@probe(relaxed_poll=[0, 0], **{name: [NOT_IN_CAPTURE, 901] for name in UNSAFE})
def calls_during_a_capture() -> Seen:
    """For each call: its status, and that of ending the capture."""
    gpu = Gpu()
    other, memory, page = gpu.new_stream(), gpu.get("cuMemAlloc_v2", 8), gpu.new_page()

    def during_capture(*arguments: Any) -> list[int]:
        gpu.stream = gpu.new_stream()
        gpu.do("cuStreamBeginCapture_v2", gpu.stream, 0)
        return [gpu.status(*arguments), gpu.status("cuStreamEndCapture", gpu.stream, scratch())]

    seen = {
        "free": during_capture("cuMemFree_v2", memory),
        "allocate_pinned": during_capture("cuMemHostAlloc", scratch(), 8, 0),
        "register": during_capture("cuMemHostRegister_v2", page, 4096, 0),
        "wait_for_other": during_capture("cuStreamSynchronize", other),
        "poll_other": during_capture("cuStreamQuery", other),
    }
    gpu.do("cuThreadExchangeStreamCaptureMode", ctypes.byref(Word(2)))
    return {**seen, "relaxed_poll": during_capture("cuStreamQuery", other)}


@probe(nodes=2, before_replay=0, after_replay=9)
def a_captured_write_becomes_a_node() -> Seen:
    gpu = Gpu()
    page, mapped = gpu.registered_page()
    graph, nodes = Word(), Word()
    gpu.do("cuStreamBeginCapture_v2", gpu.stream, 0)
    gpu.launch("empty")
    gpu.write(mapped, 9)
    gpu.do("cuStreamEndCapture", gpu.stream, ctypes.byref(graph))
    gpu.do("cuGraphGetNodes", graph, 0, ctypes.byref(nodes))
    gpu.wait()
    before_replay = value_at(page)
    gpu.do("cuGraphLaunch", gpu.get("cuGraphInstantiateWithFlags", graph, 0), gpu.stream)
    gpu.wait()
    return {"nodes": nodes.value, "before_replay": before_replay, "after_replay": value_at(page)}


@probe(names=["selftest_busy", "selftest_empty", "selftest_store"], other_nodes=1)
def a_graphs_kernels_can_be_named() -> Seen:
    """One is captured by its CUfunction, one by its CUkernel, and one is added as a node."""
    gpu = Gpu()
    if not hasattr(gpu.library, "cuKernelGetName"):
        return {"skipped": "it needs a driver for CUDA 12.3"}
    gpu.kernels["busy"] = gpu.library_kernel("busy")
    graph = Word()
    gpu.do("cuStreamBeginCapture_v2", gpu.stream, 0)
    assert gpu.launch("empty") == gpu.launch("busy") == 0
    gpu.do("cuStreamEndCapture", gpu.stream, ctypes.byref(graph))
    ones, arguments = 1 << 32 | 1, ctypes.pointer(Word())
    # CUDA_KERNEL_NODE_PARAMS_v2, which starts with its CUfunction and has its CUkernel in the eighth word.
    parameters = (Word * 9)(gpu.kernels["store"], ones, ones, ones, 0, ctypes.addressof(arguments))
    gpu.get("cuGraphAddKernelNode_v2", graph, 0, 0, parameters)
    gpu.get("cuGraphAddEmptyNode", graph, 0, 0)

    nodes, count, names = (Word * 8)(), Word(8), []
    gpu.do("cuGraphGetNodes", graph, nodes, ctypes.byref(count))
    for node in nodes[: count.value]:
        kind = Word()
        gpu.do("cuGraphNodeGetType", node, ctypes.byref(kind))
        if kind.value == 0:
            gpu.do("cuGraphKernelNodeGetParams_v2", node, parameters)
            function, kernel = parameters[0], parameters[7]
            names.append(gpu.text("cuFuncGetName", function) if function else gpu.text("cuKernelGetName", kernel))
    return {"names": sorted(names), "other_nodes": count.value - len(names)}
