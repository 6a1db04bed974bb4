"""Finds the name by which a program reaches each of its tensors."""

from __future__ import annotations

import gc
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import torch

from .tensors import attributes_of

MOST_OBJECTS = 150_000
FEW = 8  # entries of a container, for each to get a name of its own
MANY = 1000  # and for it to be taken for a dataset, unless its ends hold device memory
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


def is_in_package(file: str) -> bool:
    return "-packages/" in file


def is_pythons_own(file: str) -> bool:
    return file.startswith(("<frozen", "<cudiag", STANDARD_LIBRARY)) and not is_in_package(file)


def is_users(module: object) -> bool:
    members = attributes_of(module)
    file = members.get("__file__")
    return members.get("__name__") == "__main__" or (
        type(file) is str and not is_in_package(file) and not is_pythons_own(file)
    )


class Variable:
    def __init__(self, name: str, function: str, is_in_step: bool, is_in_library: bool) -> None:
        self.name, self.function, self.is_in_step, self.is_in_library = name, function, is_in_step, is_in_library
        self.is_collection = False
        self.tensors: list[Any] = []


def frames_of(chain: list[BaseException]) -> list[FrameType]:
    """Outermost first."""
    frames: list[FrameType] = []
    for error in chain:
        trace = error.__traceback__
        outer = trace.tb_frame.f_back if trace is not None else None
        first = len(frames)
        while outer is not None:
            frames.insert(first, outer)
            outer = outer.f_back
        while trace is not None:
            frames.append(trace.tb_frame)
            trace = trace.tb_next
    return [frame for frame in dict.fromkeys(frames) if not is_pythons_own(frame.f_code.co_filename)]


def is_torchs(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("torch.")


def members(scope: Any) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in list(scope.items()) if type(name) is str and not name.startswith("__"))


def leads_to_device(values: Iterable[object], depth: int = 4) -> bool:
    return any(
        value.is_cuda  # type: ignore[attr-defined]
        if issubclass(type(value), torch.Tensor)
        else depth > 0 and leads_to_device(islice((part for _, part in parts_of(value)), 2 * FEW), depth - 1)
        for value in values
    )


def parts_of(value: Any) -> Iterable[tuple[str | None, Any]]:
    """Each with what to add to the name of `value`; None for one of many like it."""
    kind = type(value)
    if issubclass(kind, (ModuleType, type)):
        module = value if issubclass(kind, ModuleType) else sys.modules.get(vars(value).get("__module__", ""))
        return ((f".{name}", part) for name, part in members(vars(value))) if is_users(module) else ()
    if kind is FunctionType:
        return (("", part) for part in (*(value.__closure__ or ()), *(value.__defaults__ or ())))
    if kind is CodeType:
        return ()
    if issubclass(kind, dict) and len(value) <= FEW and all(type(key) is str for key in dict.keys(value)):
        return ((f"[{key!r}]", part) for key, part in list(dict.items(value)))
    if kind in (list, tuple) and 1 < len(value) <= FEW and len(set(map(type, value))) > 1:
        return ((f"[{index}]", part) for index, part in enumerate(value))
    if issubclass(kind, (dict, list, tuple, set, deque)):
        base = next(base for base in (dict, list, tuple, set, deque) if issubclass(kind, base))
        items = list(dict.values(value) if base is dict else base.__iter__(value))
        is_dataset = len(items) > MANY and not leads_to_device([items[0], items[-1]], 3)
        return () if is_dataset else ((None, item) for item in items)
    attributes = attributes_of(value)
    named = dict(members(attributes))
    if issubclass(kind, torch.nn.Module):
        named.update(named.pop("_modules", {}))
    parts = [(".*" if name.isdigit() else f".{name}", part) for name, part in named.items()]
    return [*parts, *(("", part) for part in gc.get_referents(value) if part is not attributes)]


class Walk:
    """The shortest name in the outermost frame that has one, since that is the one which the user knows."""

    def __init__(self, frames: list[FrameType]) -> None:
        self.frames = frames
        self.seen: dict[int, object] = {id(one): one for frame in frames for one in (frame, frame.f_globals)}
        self.variables: dict[tuple[str, str], Variable] = {}

    def through_frames(self) -> list[Variable]:
        """What only PyTorch's own frames hold is one variable with no name."""
        is_in_step = False
        for frame in self.frames:
            is_in_step = is_in_step or (is_torchs(frame) and frame.f_code.co_name in ("_call_impl", "backward", "grad"))
            is_in_library = is_in_package(frame.f_code.co_filename)
            if not is_in_library:
                self.follow(members(frame.f_globals), "", False, False)
            if frame.f_locals is not frame.f_globals and not is_torchs(frame):
                self.follow(members(frame.f_locals), frame.f_code.co_name, is_in_step, is_in_library)
        named, self.variables = list(self.variables.values()), {}
        for frame in filter(is_torchs, self.frames):
            self.follow(members(frame.f_locals), "", True, True)
        rest = Variable("", "", True, True)
        rest.tensors = list({id(one): one for each in self.variables.values() for one in each.tensors}.values())
        return [*named, rest] if rest.tensors else named

    def through_modules(self) -> list[Variable]:
        self.variables = {}
        self.follow(((name, module) for name, module in members(sys.modules) if is_users(module)), "", False, False)
        for frame in self.frames:
            if not is_torchs(frame):
                self.follow(members(frame.f_globals), "", False, False)
        return list(self.variables.values())

    def follow(self, roots: Iterable[tuple[str, Any]], function: str, is_in_step: bool, is_in_library: bool) -> None:
        waiting = deque((name, False, value) for name, value in roots if gc.is_tracked(value))
        budget = MOST_OBJECTS // 2
        while waiting:
            name, is_item, value = waiting.popleft()
            is_tensor = issubclass(type(value), torch.Tensor)
            if is_tensor and value.is_cuda:
                key = (name, function)
                variable = self.variables.get(key) or Variable(name, function, is_in_step, is_in_library)
                self.variables[key] = variable
                variable.tensors.append(value)
                variable.is_collection = variable.is_collection or is_item
            if id(value) in self.seen or budget == 0 or len(self.seen) > 2 * MOST_OBJECTS:
                continue
            budget -= 1
            self.seen[id(value)] = value
            for suffix, part in parts_of(value):
                if gc.is_tracked(part):
                    waiting.append(
                        (name if is_item or suffix is None else name + suffix, is_item or suffix is None, part)
                    )
