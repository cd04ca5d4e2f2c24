"""Each allocator's walk, against a full trace of the same process."""

import json
import sys

import pytest
from harness import CHECKED, execute
from processes import preloading, started

COMPARE = CHECKED.parent / "tests/compare_walk"
pytestmark = pytest.mark.skipif(not COMPARE.exists(), reason="`make test` builds compare_walk")
# The shim's own calls to libc are not recorded, and nor is a thread's empty cache.
MOST_EXTRA = 12

OBJECTS = """import random, sys
random.seed(1)
rows = [{"id": n * 1000, "text": "x" * random.randrange(900)} for n in range(30_000)]
rows = [row for row in rows if random.random() < 0.6]
print("ready", flush=True)
sys.stdin.read()"""


def compare(trace, *command, **variables):
    with started(*command, env=preloading(trace, **variables)) as process:
        assert process.stdout.readline() == "ready\n"
        # The last may be what SEEP_ALLOCATOR has started again.
        file = max(trace.glob("*.seep"), key=lambda path: path.name)
        return json.loads(execute(COMPARE, file).stdout)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("allocator", ["", "jemalloc"])
@pytest.mark.long(but=3)
def test_malloc(build, trace, allocator, seed):
    counts = compare(trace, build("clones/scatter.c"), seed, SEEP_ALLOCATOR=allocator)
    assert counts["recorded"] > 5000
    assert (counts["missed"], counts["unread"]) == (0, 0) and counts["extra"] <= MOST_EXTRA


def test_pymalloc(trace):
    counts = compare(trace, sys.executable, "-c", OBJECTS, SEEP_PYTHON_OBJECTS="1")
    assert counts["recorded"] > 50_000
    assert (counts["missed"], counts["unread"]) == (0, 0)
    # What Python made before its allocator was wrapped.
    assert counts["extra"] < counts["recorded"] / 100


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_corrupt_heap_is_unread_in_part(build, trace, seed):
    counts = compare(trace, build("clones/scatter.c"), seed, "corrupt")
    assert counts["unread"] > 0 and counts["missed"] < counts["recorded"] / 4
