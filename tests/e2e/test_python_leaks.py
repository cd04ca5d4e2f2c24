"""What a plain run says of a Python leak: its types, its path, and why it is not freed."""

import subprocess
import time

import pytest
from harness import PROGRAMS, ROOT, SEEP, execute, line_of, record, report, seep
from processes import preloading, started
from test_python import python  # noqa: F401 (a fixture)

KINDS = PROGRAMS / "holders/kinds.py"
MAGIC = b"seephld\n"  # starts each snapshot

PATHS = {
    "class": "__main__.Registry.by_name[…]",
    "slots": "__main__.slotted.rows[…]",
    "deque": "__main__.service.recent[…]",
    "set": "__main__.service.seen[…]",
    "closure": "__main__.count.<closure>.history[…]",
    "cache": "__main__.load.<lru_cache>[…]",
    "default": "__main__.remember.__defaults__[0][…]",
    "generator": "collector.<locals>.batch[…]",
    "weak": "__main__.service.recent[…]",
    "unicode": "__main__.größe[…]",
    "local": "local.<locals>.rows[…]",
    "thread": "local.<locals>.rows[…]",
    "task": "serve.<locals>.rows[…]",
}


@pytest.fixture
def leak_of(python, trace):  # noqa: F811
    """leak_of(kind) records a plain run, and gives its first leak."""
    return lambda kind: report(record(trace, python, KINDS, kind))["leaks"][0]


def counts(leak):
    """The objects of each type for one of the first type."""
    first = leak["types"][0]["per_second"]
    return {kind["name"]: round(kind["per_second"] / first) for kind in leak["types"]}


@pytest.mark.parametrize("kind", PATHS)
@pytest.mark.long(but=2)
def test_the_path_to_a_container_and_the_types_in_it(leak_of, kind):
    leak = leak_of(kind)
    assert (leak["verdict"], leak["path"]) == ("growing", PATHS[kind])
    assert leak["types"][0]["name"] == "Row"
    assert counts(leak).items() >= {"Row": 1, "list": 1, "str": 1}.items()
    assert leak["at"]["file"] == str(KINDS) and "cause" not in leak


def test_the_first_screen_counts_each_iteration(leak_of, trace):
    assert leak_of("class")["types"][0]["per_iteration"] == pytest.approx(1, rel=0.1)
    screen = seep("report", trace).stdout
    assert "  kept in __main__.Registry.by_name[…]\n  Each iteration keeps 1 Row, " in screen


def test_lines_that_allocate_twice_do_not_double_the_iterations(python, trace):  # noqa: F811
    result = report(record(trace, python, ROOT / "examples/job.py", "--requests", 1000))
    assert result["loop"]["iterations"] == pytest.approx(1000, rel=0.01)


def test_a_rare_branch_with_many_sites_is_not_the_loop(python, trace):  # noqa: F811
    result = report(record(trace, python, PROGRAMS / "rare_branch.py"))
    assert result["loop"]["iterations"] == pytest.approx(3000, rel=0.01)


@pytest.mark.parametrize(
    "kind, path", [("secret", "__main__.settings[…][…]"), ("parsed", "__main__.parsed.…[…]")]
)
def test_the_keys_and_values_of_data_stay_out_of_the_trace(leak_of, trace, kind, path):
    assert leak_of(kind)["path"] == path
    (holders,) = trace.glob("*-holders")
    stored = b""
    for snapshot in holders.read_bytes().split(MAGIC)[1:]:
        stored += subprocess.run(["zstd", "-d"], input=snapshot[12:], capture_output=True).stdout
    assert b"__main__.settings" in stored
    assert not any(word in stored for word in (b"hunter2", b"password", b"swordfish", b"a_file"))


def test_a_task_without_a_line_of_the_users_has_the_line_that_started_it(leak_of, trace):
    leak_of("tasks")
    leaks = {leak.get("path"): leak for leak in report(trace)["leaks"]}
    leak = leaks["start_tasks.<locals>.tasks[…]"]
    assert leak["at"]["line"] == line_of(KINDS, "no line of ours")
    assert "Task" in [each["name"] for each in leak["types"]]
    starts_loop = line_of(KINDS, "asyncio.run(start_tasks())")
    assert not any(
        (leak["at"]["file"], leak["at"]["line"]) == (str(KINDS), starts_loop)
        for leak in leaks.values()
    )


def test_a_package_is_named_where_no_line_is_the_users(python, trace, tmp_path):  # noqa: F811
    package = tmp_path / "site-packages/spooler"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "import time\njobs = []\n"
        "def spool():\n"
        "    for number in range(400): jobs.append(bytes(9000 + number)); time.sleep(0.002)\n"
    )
    script = "import spooler, threading; threading.Thread(target=spooler.spool).start()"
    record(trace, python, "-c", script, env={"PYTHONPATH": package.parent})
    assert report(trace)["leaks"][0]["package"] == "spooler"
    assert "at __init__.py:4, in the package spooler" in seep("report", trace).stdout


def test_a_forgotten_reference(leak_of, trace):
    leak = leak_of("forgotten")
    assert leak["cause"] == {"kind": "forgotten_reference", "type": "Row", "certain": True}
    assert counts(leak).items() >= {"Row": 1, "list": 1, "str": 1}.items()
    screen = " ".join(seep("report", trace).stdout.split())
    assert f"It was made by forget (kinds.py:{line_of(KINDS, 'Py_IncRef')})" in screen


def test_a_cycle_that_the_collector_cannot_see(leak_of, trace):
    assert leak_of("hidden")["cause"] == {
        "kind": "hidden_cycle",
        "type": "datetime",
        "cycle": "Zone.since → datetime → Zone",
        "certain": True,
    }
    seep("check", trace, status=1)


def test_garbage_is_no_leak(leak_of, trace):
    leak = leak_of("garbage")
    assert (leak["verdict"], leak["cause"]["kind"]) == ("inconclusive", "garbage")
    seep("check", trace)


def test_garbage_is_a_leak_while_the_collector_is_off(leak_of, trace):
    leak = leak_of("uncollected")
    assert (leak["verdict"], leak["cause"]["kind"]) == ("growing", "collector_off")
    seep("check", trace, status=1)


def test_a_leak_is_found_among_garbage_from_the_same_line(leak_of):
    leak = leak_of("mixed")
    assert (leak["verdict"], leak["path"]) == ("growing", "__main__.slotted.rows[…]")


@pytest.mark.parametrize("kind", ["names", "spares"])
@pytest.mark.long(but=1)
def test_the_interpreters_caches_are_no_leak(python, trace, kind):  # noqa: F811
    record(trace, python, KINDS, kind, flags=["--holders"])
    assert [leak for leak in report(trace)["leaks"] if leak["verdict"] == "growing"] == []


@pytest.mark.long
def test_a_stop_at_any_moment_gives_no_wrong_path(python, trace):  # noqa: F811
    program = PROGRAMS / "holders/restless.py"
    with started(python, program, env={**preloading(trace), "SEEP_HOLDERS": "1"}) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(0.5)
        for _ in range(8):
            execute(SEEP, "snapshot", trace)  # each replays all so far, which is slow under ASan
    (holders,) = trace.glob("*-holders")
    paths = []
    for snapshot in holders.read_bytes().split(MAGIC)[1:]:
        holders.write_bytes(MAGIC + snapshot)
        leak = report(trace)["leaks"][0]
        assert "cause" not in leak
        paths.append(leak.get("path"))
    assert set(paths) - {None} == {"__main__.Store.rows[…]"}


COLLECTS_BY_MEMORY = "import sys; print(sys.version_info >= (3, 14) and 't' in sys.abiflags)"


def test_python_behaves_as_it_does_alone(python, trace):  # noqa: F811
    script = """
import gc, sys, time, tracemalloc
sys._clear_type_cache()  # which names it drops depends on their addresses
gc.collect()
collections, blocks = [], sys.getallocatedblocks()
gc.callbacks.append(lambda phase, info: collections.append((len(kept), info["generation"])))
tracemalloc.start()
kept = []
for number in range(20000):
    kept.append([number])
    if number % 50 == 0: time.sleep(0.001)
print(collections, sys.getrefcount(kept[9]), sys.getallocatedblocks() - blocks)
print(tracemalloc.get_traced_memory())
"""
    traced = seep("run", "-q", "-o", trace, "--", python, "-c", script)
    assert list(trace.glob("*-holders"))
    alone = execute(python, "-c", script)
    if execute(python, "-c", COLLECTS_BY_MEMORY).stdout == "True\n":
        pytest.skip("this build times its collections by resident memory, which seep adds to")
    assert traced.stdout == alone.stdout
