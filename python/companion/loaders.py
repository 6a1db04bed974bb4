"""Follows each DataLoader, since none remembers which samples made up a batch that it has handed out."""

from __future__ import annotations

import sys
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from types import CodeType, FrameType
from typing import Any

import torch
from torch.utils.data import dataloader

from . import attempt, samples, shim
from .tensors import MOST_PARTS, KeptTensor, has_own_memory, leaves, note_drop, plainly

MOST_BATCHES = 256  # of a pass
MOST_BYTES = 32 << 20  # of all passes
MOST_BYTES_OF_BATCH = 4 << 20
MOST_PASSES = 32


class Batch:
    def __init__(self, number: int, data: object, origin: samples.Origin) -> None:
        self.number, self.origin = number, origin
        self.launches_before = shim.launch_count()
        self.tensors: dict[tuple[Any, ...], KeptTensor] = {}
        self.size = origin.size
        found = [leaf for leaf in islice(leaves(data), MOST_PARTS) if isinstance(leaf[1], torch.Tensor)]
        for path, tensor in sorted(
            (leaf for leaf in found if has_own_memory(leaf[1])), key=lambda leaf: leaf[1].nbytes
        ):
            self.tensors[path] = KeptTensor(tensor, MOST_BYTES_OF_BATCH - self.size)
            self.size += len(self.tensors[path].data)


def end_turns(turns: deque[tuple[int, int]], reference: object = None) -> None:
    turns.append((shim.launch_count(), -1))


class Pass:
    """One run through a DataLoader."""

    numbers = count(1)

    def __init__(self, iterator: Any) -> None:
        self.number = next(self.numbers)
        self.batches: deque[Batch] = deque()
        self.size = 0
        self.delivered = iterator._num_yielded
        self.indices: dict[int, Any] = {}  # of the batches that are on their way, by their task
        self.fields: samples.Fields | None = None  # of the batch that is being collated in this process
        self.loop: tuple[CodeType, int | None] | None = None  # the instruction that asks for batches, or all its code
        self.turns: deque[tuple[int, int]] = deque(maxlen=MOST_BATCHES)  # a count of launches, and the loop's batch
        self.allocated: dict[int, int] = {}  # by batch
        self.device = -1
        self.iterator: Callable[[], Any] = weakref.ref(iterator, partial(end_turns, self.turns))

    def add(self, batch: Batch) -> None:
        self.delivered = batch.number + 1
        self.batches.append(batch)
        self.size += batch.size
        self.trim()

    def trim(self) -> None:
        while len(self.batches) > MOST_BATCHES or self.size > MOST_BYTES // len(passes):
            self.size -= self.batches.popleft().size


passes: list[Pass] = []  # those still open and the last that is not, the latest to be asked at the end


def pass_of(iterator: Any) -> Pass:
    own = next((one for one in passes if one.iterator() is iterator), None)
    if own is not None and own.delivered <= iterator._num_yielded:  # persistent workers use their iterator again
        passes.remove(own)
    else:
        over = [one for one in passes if one.iterator() is None or one is own]
        passes[:] = [one for one in passes if one not in over[:-1]][-MOST_PASSES:]
        if own is not None:
            own.iterator = lambda: None
            end_turns(own.turns)
        own = Pass(iterator)
    passes.append(own)
    for one in passes:
        one.trim()
    return own


def fetched_ahead_by(frame: FrameType) -> int | None:
    """None unless it is a generator that is known to hand on a loader's batches."""
    code = frame.f_code
    if code.co_name != "__iter__":
        return None
    module = frame.f_globals.get("__name__", "")
    if module == "accelerate.data_loader":
        return 1 if code is frame.f_globals["DataLoaderShard"].__iter__.__code__ else None
    return 0 if module.startswith("tqdm.") else None


def is_trainers_only_fetch(frame: FrameType) -> bool:
    """transformers' Trainer fetches all the batches of a step, and then works through them."""
    is_fetch = frame.f_code.co_name == "get_batch_samples" and frame.f_globals.get("__name__") == "transformers.trainer"
    return is_fetch and frame.f_locals.get("num_batches") == 1


def note_turn(own: Pass, number: int, caller: FrameType | None) -> int:
    """Returns the number of the batch that the program is about to get."""
    while caller is not None and (ahead := fetched_ahead_by(caller)) is not None:
        number, caller = number - ahead, caller.f_back
    loop: tuple[CodeType, int | None] | None = None
    if caller is not None:
        trainer = caller.f_back if is_trainers_only_fetch(caller) else None
        loop = (trainer.f_code, None) if trainer is not None else (caller.f_code, caller.f_lasti)
    if loop != own.loop:
        own.loop = loop
        own.turns.clear()
    own.turns.append((shim.launch_count(), number))
    return number


def note_memory(own: Pass, number: int) -> None:
    """Ever more rarely, since asking takes as long as a small step."""
    is_due = number >= next(reversed(own.allocated), 0) * 9 / 8
    if is_due and torch.cuda.is_initialized() and torch._C._cuda_getAllocatorBackend() == "native":
        own.device = torch._C._cuda_getDevice()
        own.allocated[number] = torch._C._cuda_memoryStats(own.device)["allocated_bytes"]["all"]["current"]


def before_batch(iterator: Any, caller: FrameType) -> None:
    own = pass_of(iterator)
    own.fields = None
    note_memory(own, note_turn(own, iterator._num_yielded, caller.f_back))


def after_index(iterator: Any, index: object) -> None:
    pass_of(iterator).indices[getattr(iterator, "_send_idx", -1)] = samples.plain_index(index)


def after_batch(iterator: Any, data: object) -> None:
    own = pass_of(iterator)
    underway = getattr(iterator, "_task_info", ())
    done = [own.indices.pop(task) for task in list(own.indices) if task not in underway]
    origin = samples.Origin(iterator, done[0] if len(done) == 1 else None, own.fields)
    own.add(Batch(iterator._num_yielded, data, origin))


def before_collating(fetcher: Any, caller: FrameType) -> None:
    """In the program's process, the samples can be seen on their way to the collator."""
    if (
        caller.f_code.co_name != "fetch"
        or not fetcher.auto_collation
        or samples.keeps_order(vars(fetcher)["collate_fn"])
    ):
        return
    for own in passes:
        if getattr(own.iterator(), "_dataset_fetcher", None) is fetcher:
            own.fields = samples.fields_of(caller.f_locals["data"])


def observe(action: Callable[..., None] | None, *arguments: Any) -> None:
    if action is not None and not shim.has_fault():  # from then on the history stays as it was
        attempt(plainly, action, *arguments)


class ObservedMethod:
    """Stands for a method with no arguments. It has no frame while that runs, so tracebacks stay the same."""

    def __init__(self, method: Any, before: Callable[..., None] | None, after: Callable[..., None]) -> None:
        self.method, self.before, self.after = method, before, after

    def __get__(self, iterator: object, kind: type | None = None) -> Any:
        if iterator is None:
            return self.method
        observe(self.before, iterator, sys._getframe(1))
        return map(partial(self.hand_on, iterator), map(self.method, [iterator])).__next__

    def hand_on(self, iterator: object, result: object) -> object:
        observe(self.after, iterator, result)
        return result


class ObservedCollator:
    """Stands for a fetcher's attribute, and leaves its value where it was."""

    def __get__(self, fetcher: object, kind: type | None = None) -> Any:
        if fetcher is None or "collate_fn" not in vars(fetcher):
            raise AttributeError("collate_fn")
        observe(before_collating, fetcher, sys._getframe(1))
        return vars(fetcher)["collate_fn"]

    def __set__(self, fetcher: object, collator: object) -> None:
        vars(fetcher)["collate_fn"] = collator


def watch() -> None:
    compiler = torch._C._dynamo.eval_frame
    skip = compiler._FrameExecStrategy(compiler._FrameAction.SKIP, compiler._FrameAction.SKIP)
    entries = ObservedMethod.__get__, ObservedMethod.hand_on, ObservedCollator.__get__, ObservedCollator.__set__
    for entry in (*entries, end_turns, note_drop):
        compiler.set_code_exec_strategy(entry.__code__, skip)
    base = dataloader._BaseDataLoaderIter
    base._next_index = ObservedMethod(base._next_index, None, after_index)
    for kind in (dataloader._SingleProcessDataLoaderIter, dataloader._MultiProcessingDataLoaderIter):
        kind._next_data = ObservedMethod(kind._next_data, before_batch, after_batch)
    torch.utils.data._utils.fetch._MapDatasetFetcher.collate_fn = ObservedCollator()
