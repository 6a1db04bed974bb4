"""Jobs as users write them: the kernel, the line and the value, in `sync` and `async`."""

import re

import pytest
from cluster import NCCL, isolated
from harness import CUDIAG, PROGRAMS, SHARED_INDUCTOR_CACHE, TORCH_PYTHON, assert_origin, line_of

pytestmark = [pytest.mark.large, pytest.mark.parametrize("mode", ["sync", "async"])]

JOBS = PROGRAMS / "real_jobs.py"
TWO_GPUS = {"sim": "--gpus sm_80,sm_80", "env": {"LD_PRELOAD": NCCL / "libnccl.so.2"}}
LABEL = "label-out-of-range"


def assert_value(result, cause, mark, kernel, value):
    finding = result.only_finding(cause)
    assert_origin(finding, "real_jobs.py", mark)
    assert kernel in finding["origin"]["kernel"]
    assert (finding["confidence"], finding["facts"]["value"], finding["facts"]["limit"]) == ("certain", value, value)
    return finding


@pytest.mark.parametrize("how", [{}, TWO_GPUS], ids=["one-gpu", "two-gpus"])
def test_trainer(machine, mode, how):
    assert_value(machine.run(TORCH_PYTHON, JOBS, "trainer", "bad", mode=mode, **how), LABEL, "trainer", "nll_loss", 3)


def test_generate_past_the_last_position(machine, mode):
    result = machine.run(TORCH_PYTHON, JOBS, "generate", "bad", mode=mode)
    origin = assert_value(result, "embedding-index-out-of-range", "generate", "gather", 32)["origin"]
    assert (origin["module"], origin["library"]["file"].rpartition("/")[2]) == ("transformer.wpe", "modeling_gpt2.py")
    assert re.search(r"= in +transformers: modeling_gpt2.py:\d+  position_embeds = self.wpe", result.stderr)
    (page,) = (file.read_text() for file in machine.folder.glob("cudiag-reports/*/report.md"))
    assert "embedding in transformer.wte: " in page
    assert not re.search("_PyEval_|_call_impl|wrap_kernel_functor", page)


def test_a_convolution_among_refused_engines(machine, mode):
    result = machine.run(TORCH_PYTHON, JOBS, "convolution", "bad", mode=mode)
    assert_value(result, LABEL, "convolution", "nll_loss", 3)


def test_a_compiled_model(machine, mode):
    result = machine.run(TORCH_PYTHON, JOBS, "compile", "bad", mode=mode, env=SHARED_INDUCTOR_CACHE)
    assert_value(result, "embedding-index-out-of-range", "compiled", "triton_poi_fused_embedding", 100)


def ddp(machine, mode, *arguments, fault=""):
    torchrun = [TORCH_PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*isolated(), CUDIAG, "run", "--mode", mode, *torchrun, "--nproc-per-node=2", JOBS, "ddp", *arguments]
    return machine.run(*command, start="plain", sim=f"{TWO_GPUS['sim']} {fault}", env=TWO_GPUS["env"])


def test_ddp_with_a_bad_label(machine, mode):
    assert assert_value(ddp(machine, mode, "bad"), LABEL, "ddp", "nll_loss", 3)["origin"]["rank"] == 1


def test_ddp_with_a_fault_between_all_reduces(machine, mode):
    finding = ddp(machine, mode, fault="--fault illegal-address@simulated_gemm:16").only_finding("illegal-address")
    assert (finding["origin"]["kernel"], finding["origin"]["exact"]) == ("simulated_gemm", True)
    assert finding["origin"]["line"] == line_of("real_jobs.py", "ddp")


def test_ddp_with_uneven_batches(machine, mode):
    finding = ddp(machine, mode, "uneven").only_finding("collective-timeout")
    assert finding["origin"]["line"] == line_of("real_jobs.py", "all-reduce")
    assert "model.join()" in finding["fixes"][0]


def test_healthy_ddp_leaves_nothing(machine, mode):
    result = ddp(machine, mode)
    machine.assert_healthy(result)
    assert result.stdout.count("done") == 2
