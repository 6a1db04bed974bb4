"""What the driver says after a fault, and after a refusal."""

from __future__ import annotations

import ctypes
import os
import re
import tempfile
import threading
import time

from driver import PROGRAMS, Gpu, Word
from probing import (
    ASSERTION,
    FAULT,
    NOT_READY,
    Seen,
    probe,
    scratch,
)

FAILING = ["poll", "launch", "copy", "allocate", "record", "finished_event", "other_stream", "default_stream"]


@probe(early_launch=0, context=0, attribute=0, error_name=0, kernel_name=(0, None), **dict.fromkeys(FAILING, FAULT))
def calls_after_a_fault() -> Seen:
    gpu = Gpu()
    memory, event, other = gpu.get("cuMemAlloc_v2", 8), gpu.get("cuEventCreate", 0), gpu.new_stream()
    gpu.do("cuEventRecord", event, gpu.stream)
    gpu.wait()
    gpu.keep_busy()
    gpu.queue_fault()
    early_launch = gpu.launch("empty")
    deadline = time.monotonic() + 5
    while (poll := gpu.status("cuStreamQuery", gpu.stream)) == NOT_READY and time.monotonic() < deadline:
        time.sleep(0.001)
    has_names = hasattr(gpu.library, "cuFuncGetName")
    return {
        "early_launch": early_launch,
        "poll": poll,
        "launch": gpu.launch("empty"),
        "copy": gpu.status("cuMemcpyDtoH_v2", scratch(), memory, 8),
        "allocate": gpu.status("cuMemAlloc_v2", scratch(), 8),
        "finished_event": gpu.status("cuEventQuery", event),
        "record": gpu.status("cuEventRecord", event, gpu.stream),
        "other_stream": gpu.status("cuStreamQuery", other),
        "default_stream": gpu.status("cuStreamQuery", 1),
        "context": gpu.status("cuCtxGetCurrent", scratch()) or gpu.status("cuCtxGetDevice", scratch()),
        "attribute": gpu.status("cuDeviceGetAttribute", scratch(), 1, 0),
        "error_name": gpu.status("cuGetErrorName", FAULT, scratch()),
        "kernel_name": gpu.status("cuFuncGetName", scratch(), gpu.kernels["empty"]) if has_names else None,
    }


@probe(wait=ASSERTION, lines_after_wait=1, lines_after_second_wait=1, has_known_form=True)
def an_assertion_is_printed_once_on_descriptor_2() -> Seen:
    gpu = Gpu()
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 2)

        def lines() -> list[str]:
            text = os.pread(file.fileno(), 1 << 16, 0).decode(errors="replace")
            return [line for line in text.splitlines() if "Assertion" in line]

        gpu.queue_fault("assert")
        time.sleep(0.2)
        seen: Seen = {"poll": gpu.status("cuStreamQuery", gpu.stream), "lines_after_poll": len(lines())}
        seen.update(wait=gpu.wait(), lines_after_wait=len(lines()))
        gpu.wait()
        form = r"selftest.ptx:1: selftest_assert: block: \[0,0,0\], thread: \[0,0,0\] Assertion `value == 0` failed\."
        is_known = any(re.fullmatch(form, line) for line in lines())
        return {**seen, "lines_after_second_wait": len(lines()), "has_known_form": is_known, "text": lines()}


@probe(large_block=1, much_shared_memory=1, missing_kernel=500, no_context=201, afterwards=0, unknown_function=[0, 0])
def refusals_are_not_sticky() -> Seen:
    gpu = Gpu()
    seen: Seen = {
        "large_block": gpu.launch("empty", threads=2048),
        "much_shared_memory": gpu.launch("empty", shared=1 << 20),
        "missing_kernel": gpu.status("cuModuleGetFunction", scratch(), gpu.module, b"absent"),
    }
    answer = Word()
    status = gpu.status("cuGetProcAddress", b"cuAbsent", ctypes.byref(answer), 11030, 0)
    gpu.do("cuCtxSetCurrent", 0)
    seen.update(unknown_function=[status, answer.value], no_context=gpu.status("cuCtxGetDevice", scratch()))
    gpu.make_current()
    return {**seen, "afterwards": gpu.launch("empty") or gpu.wait()}


@probe(module=209, library=0, first_use=209, afterwards=0)
def missing_code_is_noticed_at_first_use() -> Seen:
    gpu = Gpu()
    if not hasattr(gpu.library, "cuLibraryLoadData"):
        return {"skipped": "it needs a driver for CUDA 12"}
    image = (PROGRAMS / ("sm_90.cubin" if gpu.arch // 10 == 7 else "sm_75.cubin")).read_bytes()
    library, kernel = Word(), Word()
    seen = {
        "module": gpu.status("cuModuleLoadData", scratch(), image),
        "library": gpu.status("cuLibraryLoadData", ctypes.byref(library), image, 0, 0, 0, 0, 0, 0),
    }
    if seen["library"] == 0:
        found = gpu.status("cuLibraryGetKernel", ctypes.byref(kernel), library, b"selftest_empty")
        seen["first_use"] = found or gpu.status("cuKernelGetFunction", scratch(), kernel)
    return {**seen, "afterwards": gpu.launch("empty") or gpu.wait()}


@probe(on_failing_thread=True, names_the_call=True)
def the_drivers_log_calls_back_at_once() -> Seen:
    gpu = Gpu()
    if not hasattr(gpu.library, "cuLogsRegisterCallback"):
        return {"skipped": "it needs a driver for CUDA 12.9"}
    lines: list[tuple[int, str]] = []

    def on_line(_data: int, _level: int, text: int, size: int) -> None:
        lines.append((threading.get_ident(), ctypes.string_at(text, size).decode(errors="replace")))

    callback = ctypes.CFUNCTYPE(None, Word, ctypes.c_int, Word, Word)(on_line)
    gpu.do("cuLogsRegisterCallback", callback, 0, scratch())
    gpu.launch("empty", threads=2048)
    return {
        "on_failing_thread": {thread for thread, _ in lines} == {threading.get_ident()},
        "names_the_call": any("cuLaunchKernel" in text for _, text in lines),
        "text": [text for _, text in lines],
    }
