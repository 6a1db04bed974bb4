import gc
import shutil
import signal
from collections import Counter, defaultdict
from itertools import count

import pytest

# A shell starts a background job with these ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

pytest.register_assert_rewrite("harness")

from harness import MODES, Machine  # noqa: E402

FOLDER_NUMBERS = count()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Workers take long tests first, and from the files by turns: neighbours would wait for the same compiler."""
    if not hasattr(config, "workerinput"):
        return
    turns, sizes = defaultdict(count), Counter(item.path for item in items)
    items.sort(key=lambda item: (item.get_closest_marker("large") is None, next(turns[item.path]) / sizes[item.path]))


def pytest_collection_finish():
    gc.freeze()  # the tests last as long as the worker


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """Without the test's name: programs make sockets in it, whose paths may have only 107 bytes."""
    folder = tmp_path_factory.mktemp(f"t{next(FOLDER_NUMBERS)}", numbered=False)
    failures = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures:  # together they would take gigabytes
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture(params=["run", "preload"])
def start(request):
    """Both ways to start cudiag."""
    return request.param


@pytest.fixture(params=MODES)
def mode(request):
    return request.param
