"""Looks at tensors without running any of the program's code."""

from __future__ import annotations

import ctypes
import gc
import sys
import weakref
from collections import UserDict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, islice
from typing import Any

import torch

from . import shim

MOST_PARTS = 32
PARTS_BY_DEPTH = MOST_PARTS, 16, 8, 4
# Labels may be stored as reals, but a large real tensor is an image.
MOST_BYTES_OF_REALS = 64 << 10


def plainly(action: Callable[..., Any], *arguments: Any) -> Any:
    """Runs it unseen by the program's modes and tensor subclasses."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return action(*arguments)


def instances(*kinds: type) -> list[Any]:
    everything = gc.get_objects()
    wanted = {kind for kind in set(map(type, everything)) if any(base in kind.__mro__ for base in kinds)}
    return list(compress(everything, map(wanted.__contains__, map(type, everything))))


def attributes_of(value: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def has_own_memory(tensor: Any) -> bool:
    """A subclass that dispatches by itself only wraps other tensors, or is a fake."""
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return not is_wrapper and tensor.layout is torch.strided and not tensor.is_nested


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), (numpy.ndarray, numpy.number))


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The tensors, arrays, numbers and lists of numbers in a batch or a sample, each with the keys that lead to it."""
    kind = type(value)
    if kind in (int, float) or issubclass(kind, torch.Tensor) or is_array(value):
        yield path, value
    elif kind in (list, tuple) and value and all(type(item) is int for item in value[:MOST_PARTS]):
        if kind is list or path:  # else it is a sample of several numbers
            yield path, value
        else:
            yield from (((index,), item) for index, item in enumerate(value[:MOST_PARTS]))
    elif len(path) < len(PARTS_BY_DEPTH) and kind is not str:
        parts: Any
        if issubclass(kind, (list, tuple)):
            parts = zip(getattr(kind, "_fields", range(MOST_PARTS)), value)
        else:
            mapping = value if issubclass(kind, dict) else attributes_of(value)
            parts = dict.items(mapping["data"] if issubclass(kind, UserDict) else mapping)
        for key, part in islice(parts, PARTS_BY_DEPTH[len(path)]):
            yield from leaves(part, (*path, key))


def note_drop(dropped_at: list[int], reference: object) -> None:
    dropped_at.append(shim.launch_count())


class KeptTensor:
    """A copy if it is small and on the host. A reference would hold shared, pinned or device memory."""

    def __init__(self, tensor: Any, room: int) -> None:
        self.shape, self.dtype, self.address = tensor.shape, tensor.dtype, tensor.data_ptr()
        size = tensor.nbytes
        fits = size <= (min(room, MOST_BYTES_OF_REALS) if self.dtype.is_floating_point else room)
        self.data = ctypes.string_at(self.address, size) if fits and tensor.is_cpu and tensor.is_contiguous() else b""
        self.is_on_gpu = tensor.is_cuda and tensor.is_contiguous()
        self.dropped_at: list[int] = []  # a count of launches
        self.original = None if self.data else weakref.ref(tensor, partial(note_drop, self.dropped_at))

    def tensor(self) -> Any:
        """None if it is gone."""
        if self.original is not None:
            return self.original()
        return torch.frombuffer(bytearray(self.data), dtype=self.dtype).view(self.shape)
