"""The companion: what cudiag runs inside a Python program, for what cannot be read from outside.

libcudiag.so holds these modules as text, and has the interpreter call `visit` at the program's first CUDA call, at its
first failed call and at a fault. They are not in `sys.modules`. All of them keep these rules:

1. The program's results, exceptions, tracebacks, output, random state and compiled graphs stay as they are.
2. They never initialise CUDA, and run no dataset, collator or model of the program's.
3. An error of their own loses a fact, and nothing else.
4. They write down what they see, and `cudiag` judges it.
"""

from __future__ import annotations

import builtins
import sys

TYPE_CHECKING = False  # as typing's, which takes milliseconds to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

channel: dict[str, Any]  # from the shim

modules: dict[str, Any] = {}


def new_module(name: str, members: dict[str, Any]) -> Any:
    module = type(sys)(f"{__name__}.{name}")
    vars(module).update(members)
    return module


def load(name: str) -> Any:
    if name not in modules:
        module = new_module(name, {"__builtins__": {**vars(builtins), "__import__": import_own}})
        exec(compile(channel["source"](name), f"<cudiag {name}>", "exec"), vars(module))  # noqa: F821
        modules.setdefault(name, module)
    return modules[name]


def import_own(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    if level == 0:
        return __import__(name, globals, locals, fromlist, level)
    if name:
        return load(name)
    return new_module("", {each: attempt if each == "attempt" else load(each) for each in fromlist})


def is_from_signal_handler(error: BaseException) -> bool:
    """A handler runs wherever the main thread happens to be, and is given that frame."""
    trace = error.__traceback__
    while trace is not None:
        frame = trace.tb_frame
        is_ours = frame.f_code.co_filename.startswith("<cudiag")
        if not is_ours and frame.f_back and any(value is frame.f_back for value in frame.f_locals.values()):
            return True
        trace = trace.tb_next
    return False


def attempt(action: Callable[..., Any], *arguments: Any) -> Any:
    """None if it fails."""
    try:
        return action(*arguments)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        return None


def visit() -> None:
    attempt(lambda: load("ending").watch())
    if "torch" in sys.modules:
        attempt(lambda: load("pytorch").watch())


modules["shim"] = new_module("shim", channel)  # noqa: F821
