"""Keeps the collector off what a program's own imports make. With PyTorch, that is a fifth of a short run."""

import gc
import sys
from importlib.util import find_spec


def is_in_the_programs_own_import(frame):
    """A library's later imports do not count: they would also freeze the model, and hide it from the companion."""
    callee = ""
    while frame and frame.f_globals.get("__name__") not in ("__main__", "__mp_main__", "runpy"):
        callee, frame = frame.f_code.co_filename, frame.f_back
    return frame is not None and callee.startswith("<frozen importlib")


def freeze_imports(phase, _):
    if phase == "start" and is_in_the_programs_own_import(sys._getframe()):
        gc.freeze()


if find_spec("torch"):
    gc.callbacks.append(freeze_imports)
