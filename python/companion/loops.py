"""Notes the lines of each `for` loop over a DataLoader, and which batch it was at when."""

from __future__ import annotations

import dis
from types import CodeType

from . import notes
from .loaders import Pass


def lines_of_loop(code: CodeType, offset: int | None) -> list[int]:
    """Empty unless the instruction at `offset` heads a loop."""
    if offset is None:
        return [line for _, line in dis.findlinestarts(code) if line]
    instructions = list(dis.get_instructions(code))
    start = max(one.offset for one in instructions if one.offset <= offset)
    head = next(one for one in instructions if one.offset >= start and one.opname != "EXTENDED_ARG")
    if head.opname != "FOR_ITER":
        return []
    return [line for at, line in dis.findlinestarts(code) if head.offset <= at < head.argval and line]


def note(passes: list[Pass]) -> None:
    rows: list[dict[str, object]] = []
    for one in reversed(passes):
        lines = lines_of_loop(*one.loop) if one.loop else []
        if not one.loop or not lines:
            continue
        code, turns = one.loop[0], list(one.turns)
        rows.append(
            {
                "file": code.co_filename,
                "function": code.co_name,
                "first_line": min(lines),
                "last_line": max(lines),
                "launches": [launches for launches, _ in turns],
                "batches": [batch if 0 <= batch < one.delivered else -1 for _, batch in turns],
            }
        )
    notes.write(notes.LOOPS, rows)
