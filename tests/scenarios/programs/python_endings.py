"""python_endings.py CASE: a CUDA call fails, and the program then ends in one of Python's many ways."""

import ctypes
import multiprocessing
import signal
import sys
import threading

runtime = ctypes.CDLL("libcudart.so.13")


class GpuError(Exception):
    pass


def allocate():
    if runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 50)) != 0:
        raise GpuError("CUDA: out of memory")


def caused():
    try:
        allocate()
    except GpuError as error:
        raise RuntimeError("CUDA failed;\ntoken=hf_" + "aB3" * 11 + "x") from error


def context():
    try:
        allocate()
    except GpuError:
        {}["cuda"]


def suppressed():
    try:
        allocate()
    except GpuError:
        raise ValueError("no GPU memory") from None


def exits():
    try:
        allocate()
    except GpuError as error:
        print(error, file=sys.stderr)
        sys.exit(3)


def thread():
    runtime.cudaFree(None)
    worker = threading.Thread(target=allocate)
    worker.start()
    worker.join()
    sys.exit(1)


def in_worker(method):
    worker = multiprocessing.get_context(method).Process(target=allocate)
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)


def forked():
    in_worker("fork")


def spawned():
    in_worker("spawn")


def interrupted():
    """The handler runs inside the companion, which is called for the failure, and looks for this module."""

    class Process:
        def parent_process():
            signal.raise_signal(signal.SIGUSR1)

    def time_is_up(number, frame):
        raise TimeoutError("the GPU took too long")

    runtime.cudaFree(None)
    signal.signal(signal.SIGUSR1, time_is_up)
    sys.modules["multiprocessing.process"] = Process
    runtime.cudaSetDevice(99)
    for _ in range(100):
        pass


if __name__ == "__main__":
    globals()[sys.argv[1]]()
