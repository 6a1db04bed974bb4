"""Proves which sample of a dataset a value in a batch came from. A collator may sort, drop, pad or join its samples."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch.utils.data import Subset, TensorDataset, default_collate

from . import attempt
from .tensors import MOST_PARTS, KeptTensor, attributes_of, has_own_memory, is_array, leaves

MOST_SAMPLES = 1024  # of a batch, for its fields to be kept
MOST_BYTES = 1 << 20  # of those fields
# Of transformers. Each makes row N of all its tensors from sample N.
ORDERLY_COLLATORS = {
    "default_data_collator",
    "torch_default_data_collator",
    "DefaultDataCollator",
    "DataCollatorWithPadding",
    "DataCollatorForTokenClassification",
    "DataCollatorForMultipleChoice",
    "DataCollatorForSeq2Seq",
    "DataCollatorForLanguageModeling",
}


def keeps_order(collator: Any) -> bool:
    named = collator if type(collator) is type(keeps_order) else type(collator)
    if (named.__module__, named.__name__) == ("transformers.trainer_utils", "RemoveColumnsCollator"):
        return keeps_order(collator.data_collator)
    is_listed = named.__module__ == "transformers.data.data_collator" and named.__name__ in ORDERLY_COLLATORS
    return is_listed or collator is default_collate


def plain_index(index: Any) -> Any:
    """A copy of what a sampler gave, which it may use again."""
    if is_array(index) or (type(index) is torch.Tensor and index.is_cpu):
        return index.tolist()
    return list(index) if type(index) in (list, tuple) else index if type(index) is int else None


def on_host(numbers: object) -> Any:
    return torch.tensor(numbers, device="cpu")


class Fields:
    """The small numeric parts of a batch's samples, before they were collated."""

    def __init__(self) -> None:
        self.by_path: dict[tuple[Any, ...], dict[int, Callable[[], Any]]] = {}  # and by place in the batch
        self.size = 0

    def add(self, place: int, path: tuple[Any, ...], leaf: Any) -> None:
        room = MOST_BYTES - self.size
        if isinstance(leaf, torch.Tensor):
            kept = KeptTensor(leaf, room) if has_own_memory(leaf) else None
            size, make = (len(kept.data), kept.tensor) if kept and kept.data else (0, None)
        elif is_array(leaf):
            size = leaf.nbytes
            make = partial(on_host, leaf.copy()) if size <= room and (leaf.dtype.kind in "iu" or size <= 8) else None
        else:
            numbers = tuple(leaf) if type(leaf) in (list, tuple) else (leaf,)
            size = 8 * len(numbers)
            make = partial(on_host, numbers) if size <= room else None
        if make is not None:
            self.size += size + 256  # for the objects
            self.by_path.setdefault(path, {})[place] = make


def fields_of(samples: object) -> Fields | None:
    if type(samples) is not list or len(samples) > MOST_SAMPLES:
        return None
    fields = Fields()
    for place, sample in enumerate(samples):
        for path, leaf in islice(leaves(sample), MOST_PARTS):
            fields.add(place, path, leaf)
    return fields


def as_number(index: Any) -> int | None:
    index = plain_index(index)
    return index if type(index) is int and index >= 0 else None


def beneath_subsets(dataset: Any, index: int) -> tuple[Any, int]:
    while type(dataset) is Subset and (type(dataset.indices) in (list, tuple, range) or is_array(dataset.indices)):
        dataset, index = dataset.dataset, int(dataset.indices[index])
    return dataset, index


def look_up(dataset: Any, index: int) -> object:
    """Raises unless the dataset is a plain container, where that runs none of the program's code."""
    dataset, index = beneath_subsets(dataset, index)
    if type(dataset) in (list, tuple) or (
        type(dataset) is TensorDataset and all(one.is_cpu for one in dataset.tensors)
    ):
        return dataset[index]
    raise LookupError


class Origin:
    """What a batch was made of."""

    def __init__(self, iterator: Any, indices: Any, fields: Fields | None) -> None:
        dataset = iterator._dataset
        is_batched = iterator._auto_collation and type(indices) is list
        self.indices = indices if is_batched else [indices]
        self.subset = weakref.ref(dataset) if type(dataset) is Subset else None
        self.is_in_order = is_batched and keeps_order(attributes_of(iterator)["_collate_fn"])
        if fields is None and is_batched and not self.is_in_order and len(indices) <= MOST_SAMPLES:
            fields = attempt(lambda: fields_of([look_up(dataset, index) for index in indices]))
        self.fields = fields
        self.size = 32 * len(self.indices) + (fields.size if fields else 0)

    def sample_by_row(self, shape: Any, position: list[int]) -> int | None:
        if len(self.indices) == 1:
            return as_number(self.indices[0])
        return as_number(self.indices[position[0]]) if self.is_in_order and shape[0] == len(self.indices) else None

    def sample_by_content(self, words: Any, position: list[int], as_words: Callable[[Any], Any]) -> int | None:
        """`words` is a tensor of the batch, and `as_words` converts others in the same way."""
        places: set[int] = set()
        for field in self.fields.by_path.values() if self.fields else ():
            if len(field) == len(self.indices):
                parts = attempt(lambda makers: [as_words(make()).flatten().tolist() for make in makers], field.values())
                places |= places_holding(parts or [], words, position)
        return as_number(self.indices[places.pop()]) if len(places) == 1 else None

    def base_sample(self, sample: int) -> int | None:
        dataset, index = beneath_subsets(self.subset and self.subset(), sample)
        return index if dataset is not None and type(dataset) is not Subset else None


def places_holding(parts: list[list[int]], words: Any, position: list[int]) -> set[int]:
    """The places of the samples whose part lies whole in `words`, across `position`."""
    value = int(words[tuple(position)])
    if all(len(part) == 1 for part in parts):
        given, collated = [part[0] for part in parts], words.flatten().tolist()
        if given == collated:
            return {flat_offset(words, position)}
        is_reordered = sorted(given) == sorted(collated)
        return {place for place, own in enumerate(given) if own == value and is_reordered}
    places = set()
    layouts = [(words, position)] + ([(words.t(), position[::-1])] if words.dim() == 2 else [])
    for layout, at in layouts:
        flat, offset = layout.flatten().tolist(), flat_offset(layout, at)
        for place, part in enumerate(parts):
            starts = (offset - index for index, own in enumerate(part[: offset + 1]) if own == value)
            if any(flat[start : start + len(part)] == part for start in islice(starts, MOST_PARTS)):
                places.add(place)
    return places


def flat_offset(tensor: Any, position: list[int]) -> int:
    offset = 0
    for size, index in zip(tensor.shape, position):
        offset = offset * size + index
    return offset
