"""Runs each of a program's cases in a child of its own, so that they share one `import torch`."""

import os
import sys


def run_each(cases):
    """Prints each case's name and process id. A child goes on to end as any Python program does."""
    for name in sys.argv[1:]:
        child = os.fork()
        if child == 0:
            cases[name]()
            sys.exit()
        os.waitpid(child, 0)
        print(name, child, flush=True)
