"""What a plain run's snapshots may cost a program: no copied pages, and no filled holes."""

import sys

import pytest
from attach_harness import attached, let_go, needs_ptrace, wait_until
from harness import SEEP
from processes import started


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
@pytest.mark.long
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
