"""What changed in glibc 2.42 and 2.43. `make test-debian` runs these on the latter."""

from attach_harness import attach, needs_ptrace, ready
from harness import record, report


def assert_is_lost(trace):
    leak = report(trace)["leaks"][0]
    assert leak["verdict"] == "growing" and leak["lost_bytes"] and not leak.get("held_by")


def test_a_stack_ends_at_the_guard_of_the_next(build, trace):
    assert_is_lost(record(trace, build("attach/crowd.c"), 2))


@needs_ptrace
def test_a_large_old_container_has_its_name(build, trace):
    with ready(build("attach/server.c")) as process:
        attach(trace, process.pid, "1s")
    assert report(trace)["leaks"][0]["held_by"][-1]["variable"] == "journal"
