"""The program's own ptracer is kept. strace simulates Yama; `make test-vm` has the real one."""

import re
import sys

import pytest
from harness import execute
from processes import preloading

WATCHER, CHOSEN = 1111, 2222
NAMES = "ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long({}), 0, 0, 0)"
EXECS = "os.execve('/bin/true', ['true'], {})"


@pytest.mark.parametrize(
    ("steps", "ptracer"),
    [
        ([EXECS], WATCHER),
        ([NAMES.format(CHOSEN), EXECS], CHOSEN),
        ([NAMES.format(CHOSEN), "os.execv('/usr/bin/env', ['env', '-i', '/bin/true'])"], CHOSEN),
        ([NAMES.format(CHOSEN), NAMES.format(0)], WATCHER),
    ],
    ids=["none", "an exec", "two execs", "dropped again"],
)
def test_the_last_to_be_named(trace, tmp_path, steps, ptracer):
    variables = [
        f"-E{name}={value}" for name, value in preloading(trace, SEEP_WATCHER=WATCHER).items()
    ]
    yama = ["strace", "-o", tmp_path / "log", "-e", "trace=prctl", "-e", "inject=prctl:retval=0"]
    execute(*yama, *variables, sys.executable, "-c", "; ".join(["import ctypes, os", *steps]))
    assert re.findall(r"PR_SET_PTRACER, (\d+)", (tmp_path / "log").read_text())[-1] == str(ptracer)
