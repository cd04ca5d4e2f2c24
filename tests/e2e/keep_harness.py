"""Runs keep/server.c under a bound, and checks its trace against its own counts."""

import contextlib
import os
import signal
import struct
import subprocess
import time
from pathlib import Path

from harness import SEEP, report, sites
from processes import preloading

MB = 1_000_000
LEAK_SIZE = 200
FOREVER = 10**12


def disk_bytes(folder):
    total = 0
    with contextlib.suppress(FileNotFoundError):
        for entry in os.scandir(folder):
            with contextlib.suppress(FileNotFoundError):
                total += entry.stat().st_blocks * 512
    return total


def most_disk_until_end(process, folder):
    most = 0
    while process.poll() is None:
        most = max(most, disk_bytes(folder))
        time.sleep(0.005)
    return most


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return value


def checkpoints(trace):
    return list(trace.glob("*-checkpoint"))


@contextlib.contextmanager
def started(*command, env=None, **options):
    """The command and all that it starts are killed at the end."""
    process = subprocess.Popen(
        list(map(str, command)),
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        process_group=0,
        **{"stdout": subprocess.DEVNULL, **options},
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def kept(trace, bound, *command):
    return started(SEEP, "run", "-q", "--keep", bound, "-o", trace, "--", *command)


def preloaded(trace, bound, *command, **options):
    return started(*command, env=preloading(trace, SEEP_KEEP=bound), **options)


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def completed(counts):
    """The server's calls by function, from its counts file."""
    rows = list(struct.iter_unpack("3Q", counts.read_bytes()))
    return dict(zip(("open_session", "parse", "remember"), map(sum, zip(*rows))))


def assert_has_every_call(trace, counts, under_way=0):
    """`under_way` calls may be in the trace that the server had not yet counted."""
    result = report(trace)
    assert result["gaps"] == []
    for function, calls in completed(counts).items():
        found = sum(site["allocations"] for site in sites(result, function))
        assert calls <= found <= calls + under_way, function
    leaks = sites(result, "remember")
    assert all(site["live_bytes"] == site["allocations"] * LEAK_SIZE for site in leaks)
    return result
