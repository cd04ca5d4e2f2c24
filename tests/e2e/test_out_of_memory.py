"""What a report says when an allocation has failed."""

import sys

import pytest
from harness import PROGRAMS, line_of, record, report, seep

LIMIT = 150_000_000
JOB = sys.executable, PROGRAMS / "runs_out.py"
PARTS = "load_all.<locals>.parts[…]"


def test_a_burst_has_the_limit_the_request_and_the_holders(trace):
    done = seep("run", "-o", trace, "--", *JOB, "burst", LIMIT, status=1)
    assert "OUT OF MEMORY" in done.stderr and PARTS in done.stderr
    found = report(trace)["out_of_memory"]
    assert (found["domain"], found["limit_bytes"]) == ("heap", LIMIT)
    assert found["requested_bytes"] == pytest.approx(5e6, rel=0.01)
    assert found["at"]["line"] == line_of("runs_out.py", "# the request")
    first, second = found["holders"][:2]
    assert (first["path"], second["path"]) == (PARTS, "__main__.table")
    assert [first["bytes"], second["bytes"]] == pytest.approx([105e6, 30e6], rel=0.15)
    assert seep("report", trace).stdout.splitlines()[2].startswith("OUT OF MEMORY")


@pytest.mark.long
def test_small_objects_that_use_it_all_up(trace):
    found = report(record(trace, *JOB, "objects", LIMIT, status=1))["out_of_memory"]
    assert found["holders"][0]["path"] == PARTS


@pytest.mark.long
def test_failures_that_are_recovered_from_are_no_crash(trace):
    assert report(record(trace, *JOB, "recovers", LIMIT))["out_of_memory"] is None
    assert "went on after 40 failed allocations" in seep("report", trace).stdout


HUGE_PAGES = """
import mmap
try:
    mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x40000)  # MAP_HUGETLB
except OSError:
    print("none")
"""


def test_a_try_for_huge_pages_is_no_failure(trace):
    assert seep("run", "-q", "-o", trace, "--", sys.executable, "-c", HUGE_PAGES).stdout == "none\n"
    assert "failed allocation" not in seep("report", trace).stdout


def test_a_preloaded_run_has_the_request_without_holders(trace):
    record(trace, *JOB, "burst", LIMIT, flags=["--light"], status=1)
    found = report(trace)["out_of_memory"]
    assert found["at"]["line"] == line_of("runs_out.py", "# the request") and not found["holders"]
    assert "No snapshot says who held" in seep("report", trace).stdout


OPENCL = """
import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p
cl, platform, device = ctypes.CDLL("libOpenCL.so.1"), c_void_p(), c_void_p()
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c_void_p
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
def buffer(size):
    return c_void_p(cl.clCreateBuffer(context, c_uint64(1), c_size_t(size), None, None))
tiles = [buffer(1 << 20) for _ in range(20)]
assert buffer(1 << 42)
"""


def test_an_opencl_buffer_that_is_too_large(trace):
    found = report(record(trace, sys.executable, "-c", OPENCL, status=1))["out_of_memory"]
    assert (found["domain"], found["requested_bytes"]) == ("opencl.memory", 1 << 42)
    assert found["limit_bytes"] > 0 and found["device"]["live_bytes"] == 20 << 20
    assert found["holders"][0]["path"] == "__main__.tiles[…]"
