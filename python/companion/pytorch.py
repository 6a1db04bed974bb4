"""Joins the parts that know PyTorch, if its version is one whose private names they know."""

from __future__ import annotations

import sys

from . import attempt, ending, notes, shim

KNOWN_VERSIONS = {f"2.{minor}" for minor in range(7, 12)}

is_known: bool | None = None
has_seen_fault = False


def is_imported() -> bool:
    torch = sys.modules.get("torch")
    return "torch.utils.data.dataloader" in sys.modules and not getattr(
        getattr(torch, "__spec__", None), "_initializing", True
    )


def describe_fault() -> None:
    from . import loaders, loops, values
    from .tensors import plainly

    attempt(loops.note, loaders.passes)
    attempt(plainly, values.note, loaders.passes)


def describe_ending(chain: list[BaseException]) -> None:
    """A thread may end while the main one is blocked, so the fault may not have been described yet."""
    from . import loaders, loops
    from .tensors import plainly

    if shim.has_fault():
        watch()
        return
    attempt(loops.note, loaders.passes)
    if any(words in ending.describe(error) for error in chain for words in ("out of memory", "ALLOC_FAILED")):
        from . import holders

        plainly(holders.note, chain, loaders.passes)


def attach() -> bool:
    version = str(sys.modules["torch"].__version__)
    if ".".join(version.split(".")[:2]) not in KNOWN_VERSIONS:
        notes.write(notes.VERSIONS, [{"unknown_pytorch": version}])
        return False
    from . import loaders

    ending.listeners.append(describe_ending)
    attempt(loaders.watch)
    return True


def watch() -> None:
    global is_known, has_seen_fault
    if not is_known and is_imported():
        is_known = attach()
    if is_known and shim.has_fault() and not has_seen_fault:
        has_seen_fault = True
        describe_fault()
