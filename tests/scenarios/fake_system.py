"""A folder that stands for the system's root, so that no test depends on this machine's /dev, /proc or /sys."""

import shutil
import time

from harness import SIM

VERSION = "580.65.06"
BANNER = (
    "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {}  Release Build\nGCC version:  gcc version 12.3.0\n"
)


class System:
    """By default a machine with two GPUs and a sound driver."""

    def __init__(self, root, gpus=2, module=VERSION, uvm=True, devices=True, switches=0):
        self.root = root
        self.env = {"CUDIAG_SYSTEM_ROOT": root}
        self.write("dev/kmsg", "6,1,100,-;Linux version 6.1\n")
        for number, kind in enumerate(["0x020000"] + ["0x030200"] * gpus + ["0x068000"] * switches):
            self.write(f"sys/bus/pci/devices/0000:{number:02x}:00.0/vendor", "0x10de\n" if number else "0x8086\n")
            self.write(f"sys/bus/pci/devices/0000:{number:02x}:00.0/class", kind + "\n")
        if not (gpus and module):
            return
        self.write("proc/driver/nvidia/version", BANNER.format(module))
        self.write("proc/modules", "nvidia_uvm 1 0 - Live\n" * uvm + "nvidia 1 0 - Live\n")
        for device in ["nvidiactl", *["nvidia-uvm"] * uvm] * devices:
            self.write(f"dev/{device}")

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        return self

    def in_container(self):
        """With process ids of its own."""
        (self.root / "proc/self/ns").mkdir(parents=True)
        (self.root / "proc/self/ns/pid").symlink_to("pid:[4026532999]")
        return self

    def log(self, line, seconds_ago=-600, priority=4):
        """By default the line is stamped ahead of now, so that it falls within the life of the next program."""
        with (self.root / "dev/kmsg").open("a") as log:
            log.write(f"{priority},2,{max(0, int((time.monotonic() - seconds_ago) * 1e6))},-;{line}\n")
        return self


def install_driver(folder, version):
    """The simulated driver, under the names that a real one has."""
    folder.mkdir(parents=True)
    shutil.copy(SIM / "libcuda.so.1", folder / f"libcuda.so.{version}")
    (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    return folder


def text_of(finding):
    return "\n".join([finding["summary"], *finding["evidence"], *finding["fixes"]])
