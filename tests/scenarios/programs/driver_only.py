#!/usr/bin/env python3
"""driver_only.py plain | COMMAND...: starts the driver, and then prints its settings for core dumps or runs COMMAND."""

import ctypes
import os
import subprocess
import sys

assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
if sys.argv[1] != "plain":
    subprocess.run(sys.argv[1:], check=False)
os.system("env | grep COREDUMP")
