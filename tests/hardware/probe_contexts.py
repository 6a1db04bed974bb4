"""What contexts, devices and processes have in common, and what their handles stand for."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Callable

from driver import Driver, Gpu, Word, call, value_at
from probing import (
    FAULT,
    Seen,
    probe,
    scratch,
)


@probe(own=FAULT, other=0)
def a_fault_stays_on_its_gpu() -> Seen:
    first = Gpu()
    if first.get("cuDeviceGetCount") < 2:
        return {"skipped": "it needs two GPUs"}
    second = Gpu(1)
    second.queue_fault()
    own = second.wait()
    first.make_current()
    return {"own": own, "other": first.launch("empty") or first.wait()}


@probe(own=FAULT, other_poll=0, other_launch=0)
def a_fault_stays_in_its_context() -> Seen:
    other, faulting = Gpu(), Gpu(is_primary=False)
    faulting.queue_fault()
    own = faulting.wait()
    other.make_current()
    poll = other.status("cuStreamQuery", other.stream)
    return {"own": own, "other_poll": poll, "other_launch": other.launch("empty") or other.wait()}


@probe(after_destroying=1, after_resetting=1)
def registered_pages_survive_another_contexts_end() -> Seen:
    def marker_after(survivor: Gpu, ending: Gpu, *end: Any) -> int | str:
        survivor.make_current()
        page, mapped = survivor.registered_page()
        ending.make_current()
        ending.registered_page()
        ending.do(*end)
        survivor.make_current()
        status = survivor.status("cuStreamWriteValue32_v2", survivor.stream, mapped, 1, 0) or survivor.wait()
        return f"status {status}" if status else value_at(page)

    primary, first, second = Gpu(), Gpu(is_primary=False), Gpu(is_primary=False)
    return {
        "after_destroying": marker_after(primary, first, "cuCtxDestroy_v2", first.context),
        "after_resetting": marker_after(second, primary, "cuDevicePrimaryCtxReset_v2", 0),
    }


REFUSED = (1, 400)  # as an invalid value or handle


@probe(function_name=REFUSED, function_attribute=REFUSED, kernel_name="selftest_empty", afterwards=0)
def a_kernel_is_refused_where_a_function_is_wanted() -> Seen:
    gpu = Gpu()
    if not hasattr(gpu.library, "cuKernelGetName"):
        return {"skipped": "it needs a driver for CUDA 12.3"}
    kernel = gpu.kernels["empty"] = gpu.library_kernel("empty")
    return {
        "function_name": gpu.status("cuFuncGetName", scratch(), kernel),
        "function_attribute": gpu.status("cuFuncGetAttribute", scratch(), 0, kernel),
        "kernel_name": gpu.text("cuKernelGetName", kernel),
        "afterwards": gpu.launch("empty") or gpu.wait(),
    }


@probe(duplicate=101, empty=100, invalid_first=100, after_invalid=1, changed_too_late=1, nvml_sees_gpus=True, child=3)
def visible_devices_and_fork() -> Seen:
    driver = Driver()

    def in_child(visible: str | None, action: Callable[[], int]) -> int:
        if (child := os.fork()) == 0:
            try:
                os.environ.update({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
                os._exit(min(action(), 254))
            finally:
                os._exit(255)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def start() -> int:
        return driver.status("cuInit", 0)

    def count_after_change() -> int:
        start()
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return start() or driver.get("cuDeviceGetCount")

    def count_in_nvml() -> int:
        nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), Word()
        return int(
            call(nvml, "nvmlInit_v2") + call(nvml, "nvmlDeviceGetCount_v2", ctypes.byref(count)) == 0 < count.value
        )

    own = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    seen = {
        "duplicate": in_child(f"{own},{own}", start),
        "empty": in_child("", start),
        "invalid_first": in_child(f"99,{own}", start),
        "after_invalid": in_child(f"{own},99,1", lambda: start() or driver.get("cuDeviceGetCount")),
        "changed_too_late": in_child(own, count_after_change),
        "nvml_sees_gpus": in_child("", count_in_nvml) == 1,
    }
    start()
    return {**seen, "child": in_child(None, start)}
