import signal

import pytest

# A shell starts a background job with these ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

pytest.register_assert_rewrite("harness")

from harness import MODES, Machine  # noqa: E402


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
