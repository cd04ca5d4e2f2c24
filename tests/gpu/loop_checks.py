"""What seep must say of each loop in loops.py, on a GPU and without one."""

import json

import pytest
from gpu_harness import GPU
from harness import report, seep

LOOPS = GPU / "loops.py"
# PyTorch's loader workers fill a cache of 128 batches each, and the CPU build of JAX a queue of
# 1,024 tasks. Until they are full, these look like leaks.
ITERATIONS = {"torch_compiled": 1500, "jax_arrays": 4000}
# Each batch of a loader worker also leaves a few names in CPython's cache of 4,096 type lookups.
# That takes many thousands of batches to fill, and is inconclusive until then.
BUDGETS = {"torch_compiled": ["--max-growth", "heap=20kB/s"]}
CONTAINERS = {"torch_graph": "__main__.totals[…]"}


def record_loop(trace, python, name, mode, **variables):
    """Returns the figures that the loop prints."""
    command = [python, "-B", LOOPS, name, mode, ITERATIONS.get(name, 200)]
    done = seep("run", "-q", "-o", trace, "--", *command, env=variables, timeout=900)
    return json.loads(done.stdout.splitlines()[-1])


def keeping_line(name):
    lines = LOOPS.read_text().splitlines()
    start = lines.index(f"def {name}(leaky):")
    return next(n for n, line in enumerate(lines, 1) if n > start and line.endswith("# keeps"))


def assert_solved(trace, name, domain, bytes_per_iteration=None):
    """The first leak has it all: beside it, at most a hundredth as much grows."""
    result = report(trace, timeout=900)
    leak, *others = (leak for leak in result["leaks"] if leak["verdict"] == "growing")
    assert leak["domain"] == domain
    assert leak["path"] == CONTAINERS.get(name, "__main__.kept[…]")
    assert leak["kept_at"]["line"] == keeping_line(name)
    if domain != "os.shared":
        assert leak["at"] == leak["kept_at"]
    if bytes_per_iteration:
        assert leak["bytes_per_iteration"] == pytest.approx(bytes_per_iteration, rel=0.05)
    if name not in ITERATIONS:
        assert others == []
    assert sum(other["bytes_per_second"] for other in others) < leak["bytes_per_second"] / 100
    screen = seep("report", trace, timeout=900).stdout
    assert "loops.py" in screen.splitlines()[0]
    return result, screen


def assert_passes(trace, name=None):
    seep("check", *BUDGETS.get(name, []), trace, timeout=900)


def assert_ran_out(trace, domain, requested_bytes):
    """For runs_out.py. Returns what the report says of it."""
    found = report(trace, "--top", 1, timeout=600)["out_of_memory"]
    assert (found["domain"], found["requested_bytes"]) == (domain, requested_bytes)
    assert found["at"]["function"] == "allocate"
    paths = [holder["path"] for holder in found["holders"][:2]]
    assert paths == ["fill.<locals>.batches[…]", "__main__.weights[…]"]
    return found
