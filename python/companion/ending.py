"""Finds the exception that ends a process or a thread. `sys.excepthook` is left to the program."""

from __future__ import annotations

import atexit
import sys

from . import attempt, notes, shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_EXCEPTIONS = 8
MOST_FRAMES = 64
LONGEST_MESSAGE = 3000

watched: set[str] = set()
listeners: list[Callable[[list[BaseException]], None]] = []  # each is told the chain of a final exception


def chain_of(final: BaseException) -> list[tuple[BaseException, bool]]:
    """Each exception, and whether it is only a context: it was being handled, and is not named as a cause."""
    chain: list[tuple[BaseException, bool]] = []
    waiting = [(final, False)]
    while waiting and len(chain) < MOST_EXCEPTIONS:
        error, is_context = waiting.pop(0)
        if any(error is known for known, _ in chain):
            continue
        chain.append((error, is_context))
        if error.__cause__ is not None:
            waiting.append((error.__cause__, is_context))
        elif error.__context__ is not None and not error.__suppress_context__:
            # A bare exit status gives no reason of its own.
            passes_it_on = isinstance(error, SystemExit) and isinstance(error.code, int)
            waiting.append((error.__context__, is_context or not passes_it_on))
        if sys.version_info >= (3, 11) and isinstance(error, BaseExceptionGroup):  # noqa: F821
            waiting += [(member, is_context) for member in error.exceptions]
    return chain


def describe(error: BaseException) -> str:
    """As a traceback's last line."""
    kind = type(error)
    name = (
        kind.__qualname__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__qualname__}"
    )
    message = (attempt(str, error) or "").strip()
    if len(message) > LONGEST_MESSAGE:
        # Between words, since part of a secret would not be recognised. A worker's traceback ends in its error.
        head, tail = message[: LONGEST_MESSAGE // 2], message[-LONGEST_MESSAGE // 2 :]
        message = f"{head.rpartition(' ')[0]} ... {tail.partition(' ')[2]}"
    return f"{name}: {message}" if message else name


def frames_of(error: BaseException) -> list[dict[str, object]]:
    """Innermost first."""
    rows: list[dict[str, object]] = []
    trace = error.__traceback__
    while trace is not None:
        code = trace.tb_frame.f_code
        rows.append({"file": code.co_filename, "function": code.co_name, "line": trace.tb_lineno})
        trace = trace.tb_next
    return rows[::-1][:MOST_FRAMES]


def note(final: BaseException) -> None:
    chain = chain_of(final)
    rows: list[dict[str, object]] = [{"text": describe(error), "is_context": is_context} for error, is_context in chain]
    notes.write(notes.EXCEPTIONS, rows + frames_of(final))
    for listener in listeners if shim.failure_count() else []:
        attempt(listener, [error for error, _ in chain])


def note_uncaught() -> None:
    """Debuggers, prompts and test runners set `sys.last_value` too, for exceptions that they caught."""
    notes.write(notes.EXIT, [{"has_begun": True}])
    error = getattr(sys, "last_value", None)
    if error is not None and error.__traceback__.tb_frame.f_back is None and not hasattr(sys, "ps1"):
        note(error)


def watch_threads(threading: Any) -> None:
    earlier = threading.excepthook

    def excepthook(arguments: Any) -> None:
        if arguments.exc_type is not SystemExit and shim.failure_count():
            attempt(note, arguments.exc_value)
        earlier(arguments)

    threading.excepthook = excepthook


def watch_exit() -> None:
    """Python drops a SystemExit, and the error that it was raised for, before it runs anything at exit."""
    earlier = sys.exit

    def is_telling(error: SystemExit) -> bool:
        threading = sys.modules.get("threading")
        if threading and threading.get_ident() != threading.main_thread().ident:
            return False
        return bool(error.code) and (error.__context__ is not None or not isinstance(error.code, int))

    def exit(*arguments: Any) -> None:
        try:
            earlier(*arguments)
        except SystemExit as error:
            if attempt(is_telling, error):
                attempt(note, error)
            error.__traceback__ = None  # without this frame
            raise

    exit.__module__, exit.__qualname__ = "sys", "exit"  # so that it pickles
    sys.exit = exit  # type: ignore[assignment]


def watch_worker() -> None:
    """multiprocessing catches a worker's exception, prints it, and leaves by os._exit()."""
    import traceback

    earlier = traceback.print_exc

    def print_exc(*arguments: Any, **keywords: Any) -> None:
        if sys._getframe(1).f_code.co_name == "_bootstrap":
            attempt(note, sys.exc_info()[1])
        earlier(*arguments, **keywords)

    traceback.print_exc = print_exc


def once(name: str, action: Callable[..., object], *arguments: Any) -> None:
    if name not in watched:
        watched.add(name)
        action(*arguments)


def watch() -> None:
    once("uncaught", atexit.register, attempt, note_uncaught)
    # Ahead of any failure, since the main thread may then be waiting in join().
    if hasattr(sys.modules.get("threading"), "excepthook"):
        once("threads", watch_threads, sys.modules["threading"])
    if not shim.failure_count():
        return
    once("exit", watch_exit)
    process = sys.modules.get("multiprocessing.process")
    if process and process.parent_process():
        once("worker", watch_worker)
