"""What the tests share that `make test-vm` runs in its guest. They change the system's settings."""

import json
import socket

import pytest
from attach_harness import wait_until
from harness import BUILD, SEEP, execute

PROGRAMS = BUILD / "vm"
PATIENCE = 120  # seconds; the processor is emulated

in_guest = pytest.mark.skipif(socket.gethostname() != "seep-vm", reason="`make test-vm` runs it")


def eventually(find):
    """Waits until `find` returns something, and returns that."""
    found = []
    wait_until(lambda: found.append(find()) or found[-1], PATIENCE)
    return found[-1]


def report_so_far(trace):
    done = execute(SEEP, "report", "--json", trace, status=None)
    return json.loads(done.stdout) if done.stdout else {"leaks": [], "processes": []}


def await_leak(trace, variable=None):
    """The report, once it has a leak; and once that is held by `variable`, if one is given."""

    def find():
        result = report_so_far(trace)
        for leak in result["leaks"]:
            root = (leak.get("held_by") or [{}])[-1]
            if leak["verdict"] == "growing" and variable in (None, root.get("variable")):
                return result
        return None

    try:
        return eventually(find)
    except AssertionError:
        pytest.fail(execute(SEEP, "report", trace, status=None).stdout)


def await_no_holders(trace):
    eventually(lambda: "ptrace is forbidden" in (await_leak(trace)["leaks"][0].get("hint") or ""))
