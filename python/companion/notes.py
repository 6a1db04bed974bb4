"""Writes into the record, in the form of include/cudiag/record_companion.hpp."""

from __future__ import annotations

from . import shim

VERSIONS, EXCEPTIONS, LOOPS, VALUES, HOLDERS, EXIT = range(6)
SEPARATORS = dict.fromkeys(b"\0\x1e\x1f", " ")


def text_of(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return ",".join(map(text_of, value))
    return str(int(value) if isinstance(value, bool) else value).translate(SEPARATORS)


def write(topic: int, rows: list[dict[str, object]]) -> None:
    """Give the rows that matter most first, since room is bounded. A value of None is left out."""
    fields = ([f"{name}={text_of(value)}" for name, value in row.items() if value is not None] for row in rows)
    shim.write_note(topic, "".join("\x1f".join(row) + "\x1e" for row in fields).encode(errors="backslashreplace"))
