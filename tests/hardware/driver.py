"""CUDA's driver API through ctypes. As a program, it describes the first GPU in JSON."""

from __future__ import annotations

import ctypes
import json
import mmap
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent / "programs"
Word = ctypes.c_uint64


def call(library: ctypes.CDLL, name: str, *arguments: Any) -> int:
    """Returns the status. Every integer travels as a whole register."""
    return int(getattr(library, name)(*(Word(one) if isinstance(one, int) else one for one in arguments)))


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")

    def status(self, name: str, *arguments: Any) -> int:
        return call(self.library, name, *arguments)

    def do(self, name: str, *arguments: Any) -> None:
        if status := self.status(name, *arguments):
            raise RuntimeError(f"{name} failed with {status}")

    def get(self, name: str, *arguments: Any) -> int:
        """For a function that returns a number or a handle through its first argument."""
        result = Word()
        self.do(name, ctypes.byref(result), *arguments)
        return result.value

    def text(self, name: str, *arguments: Any) -> str:
        return ctypes.string_at(self.get(name, *arguments)).decode()


class Gpu(Driver):
    """A context of a device, with the kernels of `cudiag selftest`. Each takes one argument."""

    def __init__(self, device: int = 0, is_primary: bool = True) -> None:
        super().__init__()
        self.do("cuInit", 0)
        if is_primary:
            self.context = self.get("cuDevicePrimaryCtxRetain", device)
        else:
            self.context = self.get("cuCtxCreate_v2", 0, device)
        self.make_current()
        self.arch = 10 * self.get("cuDeviceGetAttribute", 75, device) + self.get("cuDeviceGetAttribute", 76, device)
        self.ptx = (PROGRAMS / "kernels.ptx").read_bytes()
        self.module = self.get("cuModuleLoadData", self.ptx)
        self.kernels = {name: self.kernel(self.module, name) for name in ("empty", "busy", "store", "assert")}
        self.stream = self.new_stream()
        self.pages: list[mmap.mmap] = []

    def kernel(self, module: int, name: str) -> int:
        return self.get("cuModuleGetFunction", module, f"selftest_{name}".encode())

    def library_kernel(self, name: str) -> int:
        """A CUkernel, which belongs to no context, where kernel() gives a CUfunction."""
        library = self.get("cuLibraryLoadData", self.ptx, 0, 0, 0, 0, 0, 0)
        return self.get("cuLibraryGetKernel", library, f"selftest_{name}".encode())

    def make_current(self) -> None:
        self.do("cuCtxSetCurrent", self.context)

    def new_stream(self) -> int:
        non_blocking = 1
        return self.get("cuStreamCreate", non_blocking)

    def launch(self, name: str, argument: int = 0, threads: int = 1, shared: int = 0) -> int:
        value = Word(argument)
        arguments = ctypes.pointer(ctypes.pointer(value))
        return self.status(
            "cuLaunchKernel", self.kernels[name], 1, 1, 1, threads, 1, 1, shared, self.stream, arguments, 0
        )

    def keep_busy(self) -> None:
        """For 300 ms."""
        assert self.launch("busy", 300_000_000) == 0

    def queue_fault(self, kernel: str = "store") -> None:
        assert self.launch(kernel, 0x100) == 0

    def wait(self) -> int:
        return self.status("cuStreamSynchronize", self.stream)

    def new_page(self) -> int:
        self.pages.append(mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE))
        return ctypes.addressof(ctypes.c_char.from_buffer(self.pages[-1]))

    def registered_page(self) -> tuple[int, int]:
        """Its address on the host and on the GPU."""
        portable_and_mapped = 3
        page = self.new_page()
        self.do("cuMemHostRegister_v2", page, mmap.PAGESIZE, portable_and_mapped)
        return page, self.get("cuMemHostGetDevicePointer_v2", page, 0)

    def write(self, address: int, value: int) -> None:
        self.do("cuStreamWriteValue32_v2", self.stream, address, value, 0)


def value_at(address: int) -> int:
    return ctypes.c_uint32.from_address(address).value


def describe() -> dict[str, Any]:
    gpu = Gpu()
    name = ctypes.create_string_buffer(256)
    gpu.do("cuDeviceGetName", name, 255, 0)
    return {
        "name": name.value.decode(),
        "arch": gpu.arch,
        "count": gpu.get("cuDeviceGetCount"),
        "cuda": gpu.get("cuDriverGetVersion"),
        "is_exclusive": gpu.get("cuDeviceGetAttribute", 20, 0) != 0,
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
