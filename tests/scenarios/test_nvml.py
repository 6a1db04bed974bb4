"""NVML's list of a GPU's processes, on the drivers and in the places where it is easily misread."""

from fake_system import System, text_of
from harness import SIM, cxx

HOLDERS = "--held-by 4194301:jupyter:3G --held-by 4194302:train.py:2G --held-by 4194303:Xorg:1G"


def test_every_entry_is_read_whatever_its_size(machine, tmp_path):
    system = System(tmp_path / "root")
    for driver in ("12.2", "12.4"):
        program = cxx("asks_too_much.cpp", SIM / "libcuda.so.1")
        result = machine.run(program, sim=f"--driver {driver} {HOLDERS}", env=system.env)
        assert result.findings[-1]["facts"]["other_processes"] == [
            "3.00 GiB by process 4194301 (jupyter)",
            "2.00 GiB by process 4194302 (train.py)",
            "1.00 GiB by process 4194303 (Xorg)",
        ]


def test_in_a_container_the_hosts_ids_name_no_process(machine, tmp_path):
    system = System(tmp_path / "root").in_container()
    result = machine.run(cxx("asks_too_much.cpp", SIM / "libcuda.so.1"), sim=HOLDERS, env=system.env)
    finding = result.only_finding("memory-held-elsewhere")
    assert (finding["facts"]["others_bytes"], "jupyter" in text_of(finding)) == (6 << 30, False)
