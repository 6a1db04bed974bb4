"""What the probes share. A probe's decorator holds what the simulator does.

A tuple there allows each of its values, and what is not named is only recorded.
"""

from __future__ import annotations

import ctypes
import time
from typing import Any, Callable

from driver import Word

Seen = dict[str, Any]
Probe = Callable[[], Seen]
PROBES: dict[str, tuple[Probe, Seen]] = {}
NOT_READY, FAULT, ASSERTION, NOT_IN_CAPTURE = 600, 700, 710, 900
BLOCKED_SECONDS = 0.1  # a third of Gpu.keep_busy()


def probe(**expected: Any) -> Callable[[Probe], Probe]:
    def register(function: Probe) -> Probe:
        PROBES[function.__name__] = (function, expected)
        return function

    return register


def scratch() -> Any:
    return ctypes.byref(Word())


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def open_library(*names: str) -> ctypes.CDLL | None:
    for name in filter(None, names):
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None
