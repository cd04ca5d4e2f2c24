"""What the tests of `seep attach` share."""

import contextlib
import os
import time
from pathlib import Path

import pytest
from harness import SEEP, SHIM, execute
from processes import started

LATER = {"LD_PRELOAD": str(SHIM), "SEEP_START": "later"}

_scope = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_ptrace = pytest.mark.skipif(
    os.geteuid() != 0 and _scope.exists() and _scope.read_text().strip() != "0",
    reason="needs root, or kernel.yama.ptrace_scope=0",
)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def ready(*command, **options):
    """A program that has printed its first line."""
    with started(*command, **options) as process:
        assert process.stdout.readline()
        yield process


def attach(trace, pid, seconds, *flags, **options):
    return execute(SEEP, "attach", "--force", "-o", trace, "--for", seconds, *flags, pid, **options)


@contextlib.contextmanager
def attached(trace, pid, *flags):
    """A `seep attach` that has begun to record."""
    with started(SEEP, "attach", "--force", "-o", trace, *flags, pid) as seep:
        line = seep.stderr.readline()
        assert f"recording pid {pid}" in line, line
        yield seep


def let_go(seep):
    seep.terminate()
    said = seep.communicate(timeout=120)[1]
    assert seep.returncode == 0, said
    return said


def holds_trace(pid):
    names = Path(f"/proc/{pid}/maps").read_text().split()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(descriptor))
    return any(".seep" in name for name in names)


def holder(leak):
    """The variable at the root of a leak's path."""
    root = leak["held_by"][-1]
    return leak.get("path") or root.get("variable") or root["root"]
