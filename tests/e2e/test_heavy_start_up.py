"""Python jobs whose start-up is most of their life, as with a large framework."""

import pytest
from harness import line_of, record, report, seep
from test_python import python  # noqa: F401 (a fixture)

PRELUDE = """
import os, subprocess, sys, time
kept = []
def work(seconds, keep=lambda: None):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        [str(number) for number in range(1000, 1050)], keep(), time.sleep(0.001)
"""


@pytest.fixture
def run(python, trace, tmp_path):  # noqa: F811
    def run_script(text, flags=(), **modules):
        for name, source in {**modules, "job": PRELUDE + text}.items():
            (tmp_path / f"{name}.py").write_text(source)
        return record(trace, python, tmp_path / "job.py", flags=flags)

    return run_script


def test_a_loop_that_is_over_at_once_still_has_its_holder(run, tmp_path):
    script = """
import seep
time.sleep(1)
for _ in range(300):
    block = bytes(1) * 200_000
    kept.append(block)  # keeps
    time.sleep(0.0001), seep.mark()
"""
    leak = report(run(script))["leaks"][0]
    assert leak["path"] == "__main__.kept[…]"
    assert leak["kept_at"]["line"] == line_of(tmp_path / "job.py", "# keeps")


def test_shared_memory_has_its_own_holder(run):
    script = """
import ctypes, mmap
file = ctypes.CDLL(None).memfd_create(b"batches", 0)
os.ftruncate(file, 1 << 16)
work(0.8, lambda: kept.append(mmap.mmap(file, 1 << 16)))
"""
    result = report(run(script))
    (shared,) = (finding for finding in result["findings"] if finding["domain"] == "os.shared")
    assert shared["held_by"][-1]["root"] == "__main__.kept"


@pytest.mark.long
def test_a_loop_in_an_import_is_start_up(run):
    tables = "rows = [[str(number)] for number in range(400_000)]"
    seep("check", run("import tables\nwork(1)", tables=tables))


def test_a_program_that_runs_in_an_import_is_judged(run):
    module = PRELUDE + "work(1, lambda: kept.append(bytes(1000)))"
    leak = report(run("import service", service=module))["leaks"][0]
    assert (leak["verdict"], leak["path"]) == ("growing", "service.kept[…]")


@pytest.mark.long
def test_a_brief_loop_of_resized_tuples_is_no_failure_and_a_snapshot_clears_it(run):
    script = "for _ in range(200): work(0.004), tuple(n for n in range(3))"
    assert seep("check", run(script), status=None).returncode in (0, 2)
    seep("check", run(script, flags=["--force", "--holders"]))


@pytest.mark.parametrize("when, status", [("before", 0), ("after", 1)])
@pytest.mark.long
def test_a_brief_child_is_a_helper_only_before_the_loop(run, build, when, status):
    child = f"subprocess.run(['{build('gate/compiler.c')}'])\n"
    script = child + "work(2.5)" if when == "before" else "work(2.5)\n" + child
    seep("check", run("table = bytes(1) * 30_000_000\n" + script), status=status)


def test_the_heap_that_a_fork_inherits_is_not_called_free(run):
    script = """
kept.extend(bytes(1) * 10_000 for _ in range(10_000))
if not os.fork(): work(1), os._exit(0)
os.wait()
"""
    assert "kept by the allocator" not in seep("report", run(script)).stdout


def test_stalls_do_not_turn_a_brief_leak_into_a_pass(run):
    script = """
rows = [str(number) for number in range(100_000)]
for number in range(200):
    kept.append(bytes(100_000))
    if number % 70 == 20: time.sleep(0.04)
"""
    assert seep("check", run(script), status=None).returncode in (1, 2)
