"""The runtime, cuBLAS and CUPTI."""

from __future__ import annotations

import ctypes
import os
import threading

from driver import Gpu, Word, call
from probing import (
    FAULT,
    Seen,
    open_library,
    probe,
    scratch,
)


@probe(handled_error_stays=101, wait=FAULT, last_error=FAULT, last_error_again=(0, FAULT), free=FAULT, get_device=0)
def the_runtime_after_a_fault() -> Seen:
    gpu = Gpu()
    runtime = open_library("libcudart.so.13")
    if runtime is None or call(runtime, "cudaFree", 0) != 0:
        return {"skipped": "the runtime of CUDA 13 does not start on this driver"}
    call(runtime, "cudaSetDevice", 99)
    call(runtime, "cudaDeviceSynchronize")
    seen = {"handled_error_stays": call(runtime, "cudaGetLastError")}
    gpu.queue_fault()
    seen["wait"] = call(runtime, "cudaDeviceSynchronize")
    seen["last_error"] = call(runtime, "cudaGetLastError")
    seen["last_error_again"] = call(runtime, "cudaGetLastError")
    return {**seen, "free": call(runtime, "cudaFree", 0), "get_device": call(runtime, "cudaGetDevice", scratch())}


@probe(healthy=0, create=(1, 3), gemm=(1, 11, 13, 14, 15))
def cublas_after_a_fault() -> Seen:
    gpu = Gpu()
    blas = open_library("libcublas.so.13", "libcublas.so.12", os.environ.get("GPU_CHECK_CUBLAS", ""))
    if blas is None:
        return {"skipped": "cuBLAS was not found"}
    handle, one, memory = Word(), ctypes.byref(ctypes.c_float(1)), gpu.get("cuMemAlloc_v2", 4096)
    product = (0, 0, 8, 8, 8, one, memory, 8, memory, 8, one, memory + 2048, 8)
    healthy = call(blas, "cublasCreate_v2", ctypes.byref(handle)) or call(blas, "cublasSgemm_v2", handle, *product)
    gpu.queue_fault()
    gpu.wait()
    gemm = call(blas, "cublasSgemm_v2", handle, *product)
    return {"healthy": healthy, "gemm": gemm, "create": call(blas, "cublasCreate_v2", scratch())}


@probe(subscribe=0, second_subscriber=39, on_calling_thread=True, driver_query_in_callback=[0])
def cupti_calls_back_on_the_calling_thread() -> Seen:
    gpu = Gpu()
    runtime, cupti = open_library("libcudart.so.13"), open_library("libcupti.so.13")
    if runtime is None or cupti is None or call(runtime, "cudaFree", 0) != 0:
        return {"skipped": "the runtime and CUPTI of CUDA 13 do not start on this driver"}
    calls: list[tuple[int, int]] = []
    callback = ctypes.CFUNCTYPE(None)(
        lambda: calls.append((threading.get_ident(), gpu.status("cuCtxGetDevice", scratch())))
    )
    subscriber, runtime_domain = Word(), 2
    status = call(cupti, "cuptiSubscribe", ctypes.byref(subscriber), callback, 0)
    status = status or call(cupti, "cuptiEnableDomain", 1, subscriber, runtime_domain)
    call(runtime, "cudaSetDevice", 0)
    return {
        "subscribe": status,
        "second_subscriber": call(cupti, "cuptiSubscribe", scratch(), callback, 0),
        "on_calling_thread": {thread for thread, _ in calls} == {threading.get_ident()},
        "driver_query_in_callback": sorted({status for _, status in calls}),
    }
