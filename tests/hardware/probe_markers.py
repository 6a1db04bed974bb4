"""When a stream's write happens, and what it costs."""

from __future__ import annotations

import ctypes
import os
import time
from typing import Callable

from driver import Gpu, Word, value_at
from probing import (
    BLOCKED_SECONDS,
    FAULT,
    NOT_READY,
    Seen,
    probe,
    scratch,
    seconds_of,
)


@probe(wait=FAULT, marker_before=1, marker_after=0, copy_before=0x07070707, copy_after=0, allocated_page=5)
def markers_stop_at_a_fault_and_stay_readable() -> Seen:
    gpu = Gpu()
    page, mapped = gpu.registered_page()
    allocated = gpu.get("cuMemHostAlloc", 4, 2)
    memory = gpu.get("cuMemAlloc_v2", 4)
    gpu.do("cuMemsetD8Async", memory, 7, 4, gpu.stream)
    gpu.keep_busy()
    gpu.write(gpu.get("cuMemHostGetDevicePointer_v2", allocated, 0), 5)
    gpu.write(mapped, 1)
    gpu.do("cuMemcpyDtoHAsync_v2", page + 8, memory, 4, gpu.stream)
    gpu.queue_fault()
    gpu.write(mapped + 4, 2)
    gpu.do("cuMemcpyDtoHAsync_v2", page + 12, memory, 4, gpu.stream)
    seen = {"wait": gpu.wait()}
    time.sleep(0.2)
    for index, name in enumerate(["marker_before", "marker_after", "copy_before", "copy_after"]):
        seen[name] = value_at(page + 4 * index)
    return {**seen, "allocated_page": value_at(allocated)}


def is_written_early(gpu: Gpu, busy: int, writing: int, order: Callable[[], object] = lambda: None) -> bool:
    """Whether a write in one stream shows while a kernel still runs in another. A slow host cannot make it so."""
    page, mapped = gpu.registered_page()
    start = time.perf_counter()
    gpu.stream = busy
    gpu.keep_busy()
    order()
    gpu.stream = writing
    gpu.write(mapped, 1)
    while value_at(page) == 0:
        assert gpu.status("cuStreamQuery", writing) in (0, NOT_READY)
    seconds = time.perf_counter() - start
    gpu.do("cuCtxSynchronize")
    return seconds < 2 * BLOCKED_SECONDS


@probe(behind_event=False, legacy_behind_blocking=False, blocking_behind_legacy=False, behind_faulted_event=0)
def a_marker_waits_for_what_its_stream_waits_for() -> Seen:
    gpu = Gpu()
    first, second, blocking, legacy = gpu.stream, gpu.new_stream(), gpu.get("cuStreamCreate", 0), 1
    event = gpu.get("cuEventCreate", 2)  # without timing, as frameworks make them

    def join() -> None:
        gpu.do("cuEventRecord", event, first)
        gpu.do("cuStreamWaitEvent", second, event, 0)

    seen: Seen = {
        "behind_event": is_written_early(gpu, first, second, join),
        "legacy_behind_blocking": is_written_early(gpu, blocking, legacy),
        "blocking_behind_legacy": is_written_early(gpu, legacy, blocking),
        "unrelated": is_written_early(gpu, first, second),  # the control: true wherever streams overlap
    }
    page, mapped = gpu.registered_page()
    gpu.stream = first
    gpu.keep_busy()
    gpu.queue_fault()
    join()
    gpu.stream = second
    gpu.write(mapped, 1)
    assert gpu.wait() == FAULT
    time.sleep(0.2)
    return {**seen, "behind_faulted_event": value_at(page)}


@probe(wait=FAULT, marker=1)
def a_dependent_launch_does_not_pass_a_marker() -> Seen:
    gpu = Gpu()
    if gpu.arch < 90:
        return {"skipped": "dependent launches need sm_90"}
    ptx = gpu.ptx.replace(b".version 6.0", b".version 7.8").replace(b"sm_50", b"sm_90")
    ptx = ptx.replace(b"AGAIN:", b"griddepcontrol.launch_dependents;\nAGAIN:")
    gpu.kernels["busy"] = gpu.kernel(gpu.get("cuModuleLoadData", ptx), "busy")
    page, mapped = gpu.registered_page()
    may_overlap = (Word * 9)(6, 1)  # CUlaunchAttribute
    ones = 1 << 32 | 1
    config = (Word * 7)(ones, ones, ones, 0, gpu.stream, ctypes.addressof(may_overlap), 1)  # CUlaunchConfig
    gpu.keep_busy()
    gpu.write(mapped, 1)
    gpu.do("cuLaunchKernelEx", config, gpu.kernels["store"], ctypes.pointer(ctypes.pointer(Word(0x100))), 0)
    return {"wait": gpu.wait(), "marker": value_at(page)}


@probe(last_marker=2000)
def the_cost_of_a_marker() -> Seen:
    gpu = Gpu()
    page, mapped = gpu.registered_page()

    def microseconds(with_markers: bool) -> float:
        start = time.perf_counter()
        for number in range(1, 2001):
            gpu.launch("empty")
            if with_markers:
                gpu.write(mapped, number)
        gpu.wait()
        return round((time.perf_counter() - start) * 1e6 / 2000, 2)

    plain, marked = (min(microseconds(with_markers) for _ in range(3)) for with_markers in (False, True))
    return {"us_a_launch_from_python": plain, "with_a_marker": marked, "last_marker": value_at(page)}


@probe(queue_is_bounded=True, marker_waits=False, copy_to_pinned_waits=False, copy_to_pageable_waits=True)
def what_waits_for_a_running_kernel() -> Seen:
    gpu = Gpu()
    memory, spare, (page, mapped) = (
        gpu.get("cuMemAlloc_v2", 8),
        gpu.get("cuMemAlloc_v2", 64 << 20),
        gpu.registered_page(),
    )
    actions: dict[str, Callable[[], object]] = {
        "marker_waits": lambda: gpu.write(mapped, 1),
        "copy_to_pinned_waits": lambda: gpu.do("cuMemcpyDtoHAsync_v2", page, memory, 8, gpu.stream),
        "copy_to_pageable_waits": lambda: gpu.do("cuMemcpyDtoHAsync_v2", scratch(), memory, 8, gpu.stream),
        "pinning_waits": gpu.registered_page,
        "free_waits": lambda: gpu.do("cuMemFree_v2", spare),
    }
    seen: Seen = {}
    for name, action in actions.items():
        gpu.keep_busy()
        seen[name] = seconds_of(action) > BLOCKED_SECONDS
        gpu.wait()
    gpu.keep_busy()
    depth = next((n for n in range(20_000) if seconds_of(lambda: gpu.launch("empty")) > BLOCKED_SECONDS), None)
    return {**seen, "queue_is_bounded": depth is not None, "queue_length": depth}


@probe()
def a_marker_with_one_connection() -> Seen:
    """Megatron sets this, so that all streams share one queue. Either answer is news, and neither is a failure."""
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    gpu = Gpu()
    busy, other, (_, mapped) = gpu.stream, gpu.new_stream(), gpu.registered_page()
    seen: Seen = {}
    for name, markers in [("without", 0), ("with", 1)]:
        gpu.stream = busy
        gpu.keep_busy()
        for _ in range(markers):
            gpu.write(mapped, 1)
        gpu.stream = other
        seen[f"held_up_{name}_a_marker"] = seconds_of(lambda: gpu.launch("empty") or gpu.wait()) > BLOCKED_SECONDS
        gpu.do("cuCtxSynchronize")
    return seen
