"""python_stacks.py CASE: launches from many stacks with the GIL released, then prints Python's view of the last."""

import asyncio
import ctypes
import gc
import json
import marshal
import sys
import threading
import traceback
import types

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
culprit = ctypes.c_void_p()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(module), b".target sm_50\n.entry culprit() { ret; }\n.entry other() { ret; }")
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"other")
driver.cuModuleGetFunction(ctypes.byref(culprit), module, b"culprit")
stacks = []


def launch(is_last):
    arguments = (culprit if is_last else kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    _, stack = driver.cuLaunchKernel(*arguments), traceback.extract_stack() if is_last else []
    stacks[:] = [[frame.filename, frame.lineno, frame.name] for frame in reversed(stack)]


def freed_code(changes):
    """Each function is freed before the next is made, and differs from it in one thing that has the same size.

    It is loaded as from a .pyc file, so its parts have no hashes, and they must have none after a launch either.
    """
    folder = {"path": "/a/long/way/down/", "wide": "/模型/"}.get(changes, "")
    changes = "file" if folder else changes
    stored = []
    for step in range(40):
        file, name, first, gap = (step if changes == what else 0 for what in ("file", "name", "first", "table"))
        padding = "    last = last or last\n" * 60
        source = "\n" * first + "def f(last):\n" + padding + "\n" * (gap % 20 + 3) + "    launch(last)"
        code = compile(source, "", "exec").co_consts[0]
        stored.append(marshal.dumps(code.replace(co_filename=f"{folder}<made {file:02}>", co_name=f"f {name:02}")))
    scope = {"launch": launch}
    gc.freeze()
    for step, dump in enumerate(stored):
        function = types.FunctionType(marshal.loads(dump), scope)
        before = cached_hashes(function.__code__)
        function(step == 39)
        assert -1 in before
        assert cached_hashes(function.__code__) == before or step == 39  # a traceback hashes file names
        del function
        gc.collect()  # without a GIL, only this frees code


def cached_hashes(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    after_size = object.__basicsize__ + 8
    return [
        ctypes.c_ssize_t.from_address(id(one) + after_size).value for one in (code.co_filename, code.co_name, table)
    ]


def parted_from_its_callee():
    """Two functions share one file name, until the outer one is made again with another."""
    scope = {"launch": launch}
    exec(compile("def inner(last): launch(last)\ndef outer(last): inner(last)", "", "exec"), scope)
    names = [f"/a/long/way/down/{number}.py" for number in range(2)]
    scope["inner"].__code__ = scope["inner"].__code__.replace(co_filename=names[0])
    for step in range(40):
        outer = types.FunctionType(scope["outer"].__code__.replace(co_filename=names[step == 39]), scope)
        outer(step == 39)
        del outer


def compiled_again():
    """The compiler leaves hashes in what it makes."""
    for step in range(40):
        scope = {"launch": launch}
        exec(compile("def f(last):\n" + "\n" * (step % 20 + 3) + "    launch(last)", "<made>", "exec"), scope)
        scope["f"](step == 39)
        scope.clear()


def among_many_threads():
    """Without a GIL each thread runs its own copy of the bytecode, and the array of copies grows as they join."""
    everyone = threading.Barrier(24)

    def work(is_last):
        driver.cuCtxSetCurrent(context)
        for _ in range(20):
            launch(False)
        everyone.wait()
        if is_last:
            launch(True)

    threads = [threading.Thread(target=work, args=[number == 23]) for number in range(24)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def crowded():
    """More deep stacks than the record could hold whole."""

    def deep(levels, is_last):
        return deep(levels - 1, is_last) if levels else launch(is_last)

    for step in range(5000):
        exec(compile(f"deep(100, {step == 4999})", f"<cell {step}>", "exec"))


def hot_constructor():
    class Layer:
        def __init__(self, is_last):
            launch(is_last)

    for step in range(300):
        Layer(step == 299)


def generators():
    def inner():
        while True:
            launch((yield))

    def outer():
        yield from inner()

    running = outer()
    next(running)
    for _ in range(100):
        running.send(False)
    running.send(True)


async def coroutines():
    async def batches():
        for step in range(20):
            await asyncio.sleep(0)
            launch(step == 19)
            yield step

    async def noise():
        for _ in range(10):
            await asyncio.sleep(0)
            launch(False)

    async def consume():
        return [step async for step in batches()]

    await asyncio.gather(noise(), consume())


def beside_a_thread_that_compiles():
    done = threading.Event()

    def churn():
        while not done.is_set():
            exec(compile("def f(): pass\nf()", "<churn>", "exec"), {})

    sys.setswitchinterval(1e-5)
    thread = threading.Thread(target=churn)
    thread.start()
    freed_code("table")
    done.set()
    thread.join()


case = sys.argv[1]
if case == "coroutines":
    asyncio.run(coroutines())
elif case.startswith("freed-"):
    freed_code(case[6:])
else:
    globals()[case]()
print(json.dumps(stacks))
sys.exit(driver.cuCtxSynchronize() != 0)
