"""NVML's list of a GPU's processes, on the drivers and in the places where it is easily misread."""

from fake_system import System, text_of
from harness import ROOT, SIM, cxx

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


def test_in_a_container_a_host_id_is_never_taken_for_a_local_one(machine, tmp_path):
    system = System(tmp_path / "root").in_container()
    # The holder's id on the host is the program's own in the container.
    with_its_id = ("sh", "-c", 'exec "$0" --held-by $$:jupyter:6G "$@"', ROOT / "scripts/with-sim")
    program = cxx("asks_too_much.cpp", SIM / "libcuda.so.1")
    how = {"start": "preload", "sim": None, "env": system.env}
    memory = machine.run(*with_its_id, program, **how).findings[-1]
    busy = machine.run(*with_its_id, "--compute-mode", "exclusive", program, **how).findings[-1]
    assert (memory["cause"], memory["facts"]["others_bytes"]) == ("memory-held-elsewhere", 6 << 30)
    assert (busy["cause"], busy["facts"]["holder_pid"]) == ("device-busy", busy["origin"]["pid"])
    for text in map(text_of, (memory, busy)):
        assert ("host" in text, "jupyter" in text, "kill" in text) == (True, False, False)
