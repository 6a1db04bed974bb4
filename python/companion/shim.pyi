"""The functions of shim/companion/channel.cpp. Before the process has a record, they give zero and write nothing."""

from typing import TypedDict

class Scan(TypedDict):
    """Of a tensor in which the shim found a bad value; see ValueScan."""

    launch: int
    address: int
    count: int
    examined: int
    digest: int
    position: int
    value: int
    lowest: int
    limit: int
    ignored: int
    is_real: int

def source(module: str, /) -> str: ...
def write_note(topic: int, rows: bytes, /) -> None:
    """Rows that do not fit are left out."""

def launch_count() -> int: ...
def failure_count() -> int: ...
def has_fault() -> int: ...
def scan_before(launch: int, /) -> Scan | None:
    """The latest with a lower number."""

def digest(address: int, count: int, /) -> int:
    """Of that many 64-bit words."""
