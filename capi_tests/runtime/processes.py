"""Run a client in a process of its own, for tests that measure, limit or configure a process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRELUDE = """
import os, resource, time
import numpy as np
from capi_tests.harness import *
from capi_tests.runtime.samples import *

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
"""


def printed_by(program, **environment):
    command = [sys.executable, "-c", PRELUDE + program]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
