"""What a whole run of pytest says and exits with, beside other plug-ins and on each Python.

SEEP_TEST_PYTESTS names more interpreters that have pytest; `make test-pytests` sets it.
"""

import os
import re
from xml.etree import ElementTree

import pytest
from harness import BUILD, PROGRAMS, ROOT, execute

MORE_PYTHONS = os.environ.get("SEEP_TEST_PYTESTS", "").split()
HEALTHY = "def test_one(): pass\ndef test_two(): pass\n"


@pytest.fixture(params=MORE_PYTHONS or [None], ids=lambda path: path and path.split("/")[-3])
def run(request, tmp_path):
    """run(source, *flags) gives pytest's output, and each test's failure: None if it has none."""
    python, env = [request.param, "-m", "pytest", "-p", "seep.pytest_plugin"], {}
    if request.param:
        env["PYTHONPATH"] = ROOT / "python"
    else:
        python = [request.getfixturevalue("installed"), "-m", "pytest"]

    def run_pytest(source, *flags, status=0):
        (tmp_path / "test_it.py").write_text(source)
        said = execute(
            *python,
            "--junit-xml=out.xml",
            *flags,
            cwd=tmp_path,
            status=status,
            env={**env, "PATH": f"{BUILD}:{os.environ['PATH']}"},
            timeout=300,
        ).stdout
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
        return said, {case.get("name"): case.findtext("failure") for case in cases}

    return run_pytest


@pytest.mark.parametrize("flags", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_clean_run_says_how_many_tests_were_checked(run, flags):
    others = (
        "import pytest\n"
        "@pytest.mark.skip\ndef test_skipped(): pass\n"
        "@pytest.mark.may_leak\ndef test_left_out(kept=[]): kept.append(bytearray(9999))\n"
    )
    said, _ = run(HEALTHY + others, "--seep", "-q", *flags)
    assert "seep: 2 tests checked, none leaks\n" in said and "3 passed, 1 skipped" in said
    assert "child processes" not in said


def test_a_pass_says_that_it_leaves_child_processes_out(run):
    server = (
        "import pytest, subprocess\n"
        "@pytest.fixture(scope='module')\n"
        "def server():\n"
        "    with subprocess.Popen('cat', stdin=subprocess.PIPE): yield\n"
        "def test_served(server): pass\n"
    )
    said, _ = run(HEALTHY + server, "--seep")
    assert "3 tests checked" in said and "not checked; they ran beside 1 of the tests" in said


@pytest.mark.long
def test_warnings_may_be_errors(run, tmp_path):
    """Where Python is too old to have deprecated the function, that is simulated."""
    (tmp_path / "conftest.py").write_text(
        "import sys, warnings\n"
        "if not hasattr(sys, '_clear_internal_caches'):\n"
        "    sys._clear_internal_caches = sys._clear_type_cache\n"
        "    sys._clear_type_cache = lambda: warnings.warn('old', DeprecationWarning)\n"
    )
    leaky = "def test_leaks(kept=[]): kept.append(bytearray(9999))\n"
    said, failures = run(HEALTHY + leaky, "--seep", "-W", "error", status=1)
    assert "the test leaks" in failures.pop("test_leaks") and not any(failures.values())
    assert "seep: 3 tests checked, 1 leaks\n" in said


def test_a_test_that_another_plug_in_takes_away_does_not_pass(run, tmp_path):
    (tmp_path / "conftest.py").write_text(
        "from _pytest.runner import runtestprotocol\n"
        "def pytest_runtestloop(session):\n"
        "    return all([runtestprotocol(item) for item in session.items])\n"
    )
    said, failures = run(HEALTHY, "--seep", status=1)
    assert "2 unchecked" in said and all("another plug-in" in text for text in failures.values())


# Each collection notes whether it can see an object from before the test.
FROZEN = """
import gc, pytest
old, seen = [[]], []
def note(phase, details):
    if phase == "start" and details["generation"] == 2:
        seen.append(any(holder is old for holder in gc.get_referrers(old[0])))
@pytest.mark.no_leaks("1MB/iter", iterations=16)
def test_empty():
    gc.callbacks[:] = [note]
"""


def test_collections_leave_the_old_heap_out_though_python_has_frozen_objects(run):
    """Python 3.12 starts so. On any other, that is simulated."""
    start = "count = gc.get_freeze_count\ngc.get_freeze_count = lambda: count() or 375\n"
    run(FROZEN + start + "def test_after(): assert seen.count(False) >= 16\n")


def test_what_the_program_has_frozen_stays_so(run):
    run(FROZEN + "gc.freeze()\ndef test_after(): gc.collect(); assert seen and not any(seen)\n")


@pytest.mark.long
def test_flaky_tests_are_rerun_and_then_checked(run):
    source = (PROGRAMS / "pytest/unsteady.py").read_text()
    said, failures = run(source, "-s", "-k", "flaky", status=1)
    assert failures["test_flaky_and_healthy"] is None
    assert "the test leaks" in failures["test_flaky_and_leaky"]
    assert "always" in failures["test_flaky_and_broken"]
    assert re.search(r"2 failed, 1 passed, .*5 rerun", said) and "2 tests checked, 1 leaks" in said
    steps = re.findall("wide is (set|torn)", said)
    # Version 14.0 of that plug-in loses the teardown by itself.
    assert steps == ["set", "torn"][: 1 if "rerunfailures-14.0" in said else 2]


@pytest.mark.long
def test_a_time_limit_is_for_each_run(run):
    _, failures = run((PROGRAMS / "pytest/unsteady.py").read_text(), "-k", "timed", status=1)
    assert failures["test_timed_as_one_run"] is None
    assert "in run 2: Failed: Timeout" in failures["test_timed_and_stuck"]
