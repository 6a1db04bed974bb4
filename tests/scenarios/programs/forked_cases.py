"""Runs each of a program's cases in a child of its own, so that they share one `import torch`."""

import gc
import os
import sys


def is_child():
    gc.freeze()  # or each child would spend a second collecting PyTorch's objects as it ends
    return os.fork() == 0


def run_each(cases):
    """Prints each case's name and process id. A child goes on to end as any Python program does."""
    for name in sys.argv[1:]:
        if is_child():
            cases[name]()
            sys.exit()
        print(name, os.wait()[0], flush=True)
