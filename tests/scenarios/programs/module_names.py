"""module_names.py CASE: launches from inside classes that are built as nn.Module is, and prints the last one's path."""

import collections
import ctypes
import gc
import sys
import threading

driver = ctypes.CDLL("libcuda.so.1")
context, library, kernel, culprit = (ctypes.c_void_p() for _ in range(4))
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(library), b".target sm_50\n.entry culprit() { ret; }\n.entry other() { ret; }")
driver.cuModuleGetFunction(ctypes.byref(kernel), library, b"other")
driver.cuModuleGetFunction(ctypes.byref(culprit), library, b"culprit")


class Module:
    def __init__(self, **children):
        self.training = True
        self._modules = collections.OrderedDict()
        self.__dict__["_modules"].update(children)

    def _wrapped_call_impl(self, *path):
        return self.forward(*path)

    __call__ = _wrapped_call_impl

    def forward(self, first, *rest):
        return self._modules[first](*rest)


class Leaf(Module):
    def forward(self, launched):
        driver.cuLaunchKernel(launched, 1, 1, 1, 1, 1, 1, 0, None, None, None)  # <- launch


class Stranger(Module):
    def forward(self, launched):
        Leaf()(launched)


def fail(model, *path):
    model(*path, culprit)
    print(".".join(path))


def wide():
    fail(Module(**{f"块{number}": Module(a=Leaf(), b=Leaf()) for number in range(300)}), "块299", "b")


def rebuilt():
    """Each model takes the addresses of the one before, under other names."""
    for step in range(30):
        model = Module(**{f"part{step}": Module(leaf=Leaf())})
        fail(model, "part29", "leaf") if step == 29 else model(f"part{step}", "leaf", kernel)
        del model
        gc.collect()


def swapped():
    model = Module(a=Module(leaf=Leaf()), b=Module(leaf=Leaf()))
    model("a", "leaf", kernel)
    model._modules.update(a=model._modules["b"], b=model._modules["a"])
    fail(model, "b", "leaf")


def outsider():
    fail(Module(caller=Stranger()), "caller")


def changing():
    """Another thread makes the model's dictionaries grow and shrink."""
    model, done = Module(part=Module(leaf=Leaf())), threading.Event()

    def churn():
        while not done.is_set():
            for names in (model.__dict__, model._modules):
                names.update(dict.fromkeys(map(str, range(50))))
                for number in range(50):
                    del names[str(number)]

    sys.setswitchinterval(1e-5)
    thread = threading.Thread(target=churn)
    thread.start()
    for _ in range(300):
        model("part", "leaf", kernel)
    done.set()
    thread.join()
    fail(model, "part", "leaf")


globals()[sys.argv[1]]()
sys.exit(driver.cuCtxSynchronize() != 0)
