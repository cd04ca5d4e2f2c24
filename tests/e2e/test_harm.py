"""What a plain run's snapshots may cost a program: no copied pages, and no busy waiting."""

import contextlib
import os
import signal
import struct
import sys
import time
from pathlib import Path

from attach_harness import attached, let_go, needs_ptrace, wait_until
from harness import SEEP
from processes import started

PARKED_OFFSET = 0xD60  # in TraceHeader


def snapshotted(trace):
    return {int(file.name.split("-")[-3]) for file in trace.glob("*.seep-holders")}


def check_still_shared(server):
    assert all(0 <= int(mib) < 20 for mib in server.communicate("")[0].split())
    assert server.returncode == 0


def test_forked_workers_go_on_sharing_their_pages(build, trace):
    with started(SEEP, "run", "-q", "-o", trace, "--", build("harm/forked_workers.c")) as server:
        workers = {int(server.stdout.readline()) for _ in range(2)}
        wait_until(lambda: workers <= snapshotted(trace))
        check_still_shared(server)


@needs_ptrace
def test_attached_workers_go_on_sharing_their_pages(build, trace):
    with started(build("harm/forked_workers.c")) as server:
        workers = {int(server.stdout.readline()) for _ in range(2)}
        with attached(trace, server.pid, "--children") as seep:
            wait_until(lambda: workers <= snapshotted(trace))
            let_go(seep)
        check_still_shared(server)


SPARSE = """import mmap, sys, time, select
shared, kept = mmap.mmap(-1, 200 << 20), []
shared[:: 256 << 10] = b"x" * 800
while not select.select([sys.stdin], [], [], 0.002)[0]:
    kept.append(bytes(5000))
print(open("/proc/self/status").read().split("RssShmem:")[1].split()[0])"""


def test_the_holes_in_shared_memory_stay_holes(trace):
    with started(SEEP, "run", "-q", "-o", trace, "--", sys.executable, "-c", SPARSE) as run:
        wait_until(lambda: snapshotted(trace))
        assert int(run.communicate("")[0]) < 10000


def waiting_threads(trace):
    (file,) = trace.glob("*.seep")
    with file.open("rb") as header:
        return struct.unpack("I", os.pread(header.fileno(), 4, PARKED_OFFSET))[0]


@contextlib.contextmanager
def in_mid_snapshot(trace, *command):
    """Yields `seep run`, the program's ID, and that of the watcher, which has been stopped."""
    with started(SEEP, "run", "-q", "-o", trace, "--", *command) as run:
        pid = int(run.stdout.readline())
        variables = Path(f"/proc/{pid}/environ").read_bytes()
        watcher = int(variables.split(b"SEEP_WATCHER=")[1].split(b"\0")[0])

        def is_caught():
            if not waiting_threads(trace):
                return False
            os.kill(watcher, signal.SIGSTOP)
            time.sleep(0.05)  # threads that have been let go leave
            if not waiting_threads(trace):
                os.kill(watcher, signal.SIGCONT)
            return waiting_threads(trace)

        wait_until(is_caught, 60)
        yield run, pid, watcher


def wakings(pid):
    statuses = (task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(int(text.split("\nvoluntary_ctxt_switches:")[1].split()[0]) for text in statuses)


def test_threads_sleep_through_a_snapshot_and_wake_if_seep_dies(build, trace):
    threads = 64
    with in_mid_snapshot(trace, build("harm/crowd.c"), 300000, threads) as (_, pid, watcher):
        wait_until(lambda: waiting_threads(trace) == threads + 1)
        start, before = time.monotonic(), wakings(pid)
        time.sleep(0.3)
        assert wakings(pid) - before < 10 * threads * (time.monotonic() - start)
        os.kill(watcher, signal.SIGKILL)
        wait_until(lambda: not waiting_threads(trace), 10)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_the_snapshot_of_a_program_that_has_died_is_given_up(build, trace):
    with in_mid_snapshot(trace, build("harm/crowd.c"), 1500000, 0) as (run, pid, watcher):
        before = last = cpu_seconds(watcher)
        os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            while run.poll() is None:
                last = cpu_seconds(watcher)
                time.sleep(0.02)
        assert run.wait(60) == 128 + signal.SIGKILL
    assert last - before < 1.5, "seconds of processor time"
