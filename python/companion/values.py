"""Finds the program's own tensor behind the values that a kernel was given. The GPU can no longer be read, so it goes
by the shim's digest of them, or by their address."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from . import attempt, notes, shim
from .loaders import Batch, Pass
from .tensors import KeptTensor, has_own_memory, instances

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .shim import Scan

MOST_SCANS = 4
MOST_PIECES = 16  # columns of a tensor, or parts that it is split in
MOST_LOOSE_TENSORS = 256


def unravel(offset: int, shape: Any) -> list[int]:
    position: list[int] = []
    for size in reversed(shape):
        offset, index = divmod(offset, size)
        position.insert(0, index)
    return position


def arrangements(offsets: Any, count: int, is_ignored: Any) -> Iterator[Any]:
    """The ways in which programs hand a tensor to a kernel, applied to its elements' offsets. -1 is padding."""
    yield offsets
    if offsets.dim() == 0:
        return
    for whole in [offsets, offsets.transpose(0, 1)] if offsets.dim() > 1 else [offsets]:
        yield whole
        if count > 1:  # a language model predicts each token from those before it
            yield from (whole[..., 1:], whole[..., :-1], whole[1:], whole[:-1])
            yield torch.cat([whole[..., 1:], torch.full_like(whole[..., :1], -1)], -1)
    if count > 1:  # one number proves little
        yield offsets[~is_ignored]
        yield from offsets.unbind(-1) if offsets.shape[-1] <= MOST_PIECES else ()
        for pieces in range(2, min(len(offsets), MOST_PIECES) + 1):  # for several GPUs, or micro-batches
            yield from offsets.chunk(pieces)


class Search:
    def __init__(self, scan: Scan) -> None:
        self.scan = scan

    def as_words(self, tensor: Any) -> Any:
        """As the digest takes them."""
        tensor = tensor.detach()
        return tensor.to(torch.float64).view(torch.int64) if self.scan["is_real"] else tensor.to(torch.int64)

    def position_in(self, tensor: Any) -> list[int] | None:
        scan = self.scan
        if not scan["count"] <= tensor.numel() <= 2 * MOST_PIECES * scan["count"] or tensor.is_complex():
            return None
        if not tensor.is_cpu:
            is_same = tensor.data_ptr() == scan["address"] and tensor.numel() == scan["count"]
            return unravel(scan["position"], tensor.shape) if is_same and tensor.is_contiguous() else None
        words = self.as_words(tensor)
        if not (words == scan["value"]).any():
            return None
        flat = torch.cat([words.flatten(), words.new_tensor([scan["ignored"]])])
        for offsets in arrangements(
            torch.arange(words.numel(), device="cpu").view(words.shape), scan["count"], words == scan["ignored"]
        ):
            if offsets.numel() != scan["count"]:
                continue
            taken = flat[offsets.flatten()]
            if shim.digest(taken.data_ptr(), scan["examined"]) == scan["digest"]:
                return unravel(int(offsets.flatten()[scan["position"]]), words.shape)
        return None

    def is_in_one_row(self, words: Any, position: list[int]) -> bool:
        scan = self.scan
        is_bad = ((words < scan["lowest"]) | (words >= scan["limit"])) & (words != scan["ignored"])
        return not scan["is_real"] and bool(position) and bool(is_bad[position[0]].sum() == is_bad.sum())

    def in_batch(self, batch: Batch, kept: KeptTensor) -> dict[str, object] | None:
        scan, origin = self.scan, batch.origin
        if kept.is_on_gpu:
            was_alive = all(launches >= scan["launch"] for launches in kept.dropped_at)
            if not was_alive or (kept.address, kept.shape.numel()) != (scan["address"], scan["count"]):
                return None
            position, words = unravel(scan["position"], kept.shape), None
        elif (tensor := kept.tensor()) is not None and (found := self.position_in(tensor)) is not None:
            position, words = found, self.as_words(tensor)
        else:
            return None
        sample = attempt(origin.sample_by_row, kept.shape, position)
        if sample is None and words is not None:
            sample = attempt(origin.sample_by_content, words, position, self.as_words)
        return {
            "position": position,
            "batch": batch.number,
            "sample": sample,
            "base_sample": attempt(origin.base_sample, sample) if sample is not None else None,
            "is_in_one_row": words is not None and sample is not None and self.is_in_one_row(words, position),
            "address": kept.address,
            "checked": self.scan["address"],
            "since": batch.launches_before,
        }

    def in_batches(self, passes: list[Pass]) -> Iterator[dict[str, object]]:
        made = [(one, batch) for one in passes for batch in one.batches if batch.launches_before < self.scan["launch"]]
        reused_at: dict[int, int] = {}  # by address, the count of launches when a later batch came to lie there
        for one, batch in reversed(sorted(made, key=lambda pair: pair[1].launches_before)):  # noqa: C413
            for path, kept in batch.tensors.items():
                if row := attempt(self.in_batch, batch, kept):
                    name = path[-1] if path and type(path[-1]) is str and path[-1].isidentifier() else None
                    yield {**row, "name": name, "pass": one.number, "until": reused_at.get(kept.address)}
            reused_at.update((kept.address, batch.launches_before) for kept in batch.tensors.values())

    def elsewhere(self) -> Iterator[dict[str, object]]:
        """The tensor with the most dimensions is the one that the others were flattened from."""
        count = self.scan["count"]
        alike = [
            tensor
            for tensor in instances(torch.Tensor)
            if has_own_memory(tensor)
            and tensor.numel() == count
            and tensor.is_floating_point() == bool(self.scan["is_real"])
        ]
        alike.sort(key=lambda tensor: (-tensor.dim(), not tensor.is_cpu))
        for tensor in alike[:MOST_LOOSE_TENSORS]:
            if position := attempt(self.position_in, tensor):
                yield {"position": position}
                return


def note(passes: list[Pass]) -> None:
    rows: list[dict[str, object]] = []
    launch = 2**64 - 1
    for _ in range(MOST_SCANS):
        scan = shim.scan_before(launch)
        if scan is None:
            break
        launch, search = scan["launch"], Search(scan)
        rows += [{**row, "launch": launch} for row in list(search.in_batches(passes)) or search.elsewhere()]
    notes.write(notes.VALUES, rows)
