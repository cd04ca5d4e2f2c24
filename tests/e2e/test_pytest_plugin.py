"""`no_leaks` and `pytest --seep`, from a plain pytest command. PLUGIN_ROUNDS repeats the first."""

import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from harness import PROGRAMS, SEEP, execute, line_of

pytestmark = pytest.mark.usefixtures("on_path")


@pytest.fixture
def run(installed, tmp_path):
    """run(file, *flags) gives pytest's output, and each test's failure: None if it has none."""

    def run_pytest(name, *flags, before=(), status=1, env=None):
        shutil.copy(PROGRAMS / "pytest" / name, tmp_path / f"test_{name}")
        command = [*before, installed, "-m", "pytest", "--junit-xml=out.xml", *flags]
        said = execute(*command, cwd=tmp_path, status=status, env=env, timeout=300).stdout
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
        return said, {case.get("name"): case.findtext("failure") for case in cases}

    return run_pytest


@pytest.mark.parametrize("round", range(int(os.environ.get("PLUGIN_ROUNDS", 1))))
@pytest.mark.long
def test_a_short_string_fails_and_a_large_object_passes(run, round):
    _, failures = run("marked.py", "-k", "short_string or large_object or unmarked")
    leak = failures.pop("test_appends_a_short_string")
    assert failures == {"test_drops_a_large_object": None, "test_leaks_unmarked": None}
    assert f"at test_marked.py:{line_of('pytest/marked.py', 'keeps a name')}   names.append" in leak
    assert "kept in test_marked.names[…]" in leak and "Each iteration keeps 1 str." in leak


@pytest.mark.long
def test_other_leaks_under_xdist(run):
    said, failures = run("marked.py", "-n2", "-k", "not (short_string or large_object or bad)")
    wanted = {
        "test_appends_the_same_string": "<- test_marked.same",
        "test_keeps_a_task": "kept in test_marked.tasks[…]",
        "test_fills_a_fixture": "These fixtures outlive the test: store.",
        "test_leaves_a_file_open": "os.descriptor  +1/iter",
        "test_keeps_much": "+20.0 MB/iter",
        "test_budget[5000]": "over the budget of 1.02 kB/iter",
        "test_leaks_now_and_then": "kept in test_marked.rare[…]",
        "test_leaks_through_a_helper": "setenv",
        "test_budget_for_one_domain[5000]": "FAIL  growth heap",
        "test_fails_anyway": "'mine' == 'yours'",
    }
    assert {name for name, failure in failures.items() if failure} == set(wanted), said
    assert all(words in failures[name] for name, words in wanted.items()), said
    assert "1 xfailed" in said


def test_what_cannot_be_checked_says_why_and_does_not_pass(run):
    _, failures = run("marked.py", "-k", "bad")
    wanted = {
        "test_bad_when_repeated": "fails when it is repeated, in run 2: AssertionError: assert 2 == 1",
        "test_bad_slow": "too slow to repeat",
        "test_bad_budget": "'a lot'",
        "test_bad_count": "iterations must be",
        "test_bad_name": "'limit'",
    }
    for name, words in wanted.items():
        assert "not checked for leaks" in failures[name] and words in failures[name]


@pytest.mark.long
def test_pytests_own_memory_is_no_leak_and_each_test_is_reported_once(run, tmp_path):
    said, failures = run("healthy.py", "--seep", "-rP", status=0)
    assert " 7 passed, " in said and said.count("DeprecationWarning: old") == 1
    assert said.count("once") == 1 and said.count("torn down after 1\n") <= 1
    assert len(list(ElementTree.parse(tmp_path / "out.xml").iter("property"))) == 1


def test_an_unmarked_test_that_cannot_be_checked_is_not_counted_as_passed(run):
    said, failures = run("healthy.py", "--seep", "--seep-seconds", "1e-6", "-n1")
    assert all(failures.values()) and "seep: 0 tests checked, 7 could not be checked" in said
    assert re.search(r"\b7 unchecked", said) and not re.search(r"\d passed", said)
    assert said.count("too slow to repeat") == 7


@pytest.mark.long
def test_rough_fixtures_and_doctests(run):
    said, _ = run("rough.py", "-x")
    assert "the test leaks" in said and "1 failed, 1 error" in said
    assert re.search("Captured stdout teardown -+\nnoise", said)
    said, _ = run("rough.py", "--seep", "--doctest-modules", "-k", "not test_leaks")
    assert "RuntimeError: narrow" in said and "RuntimeError: wide" in said
    assert "1 passed" in said and "1 unchecked" in said


def test_it_says_why_it_cannot_record(run, installed, trace):
    only = ["-k", "large_object"]
    (failure,) = run("marked.py", *only, env={"PATH": installed.parent})[1].values()
    assert "not on PATH; install" in failure
    (failure,) = run("marked.py", *only, before=[SEEP, "run", "-q", "-o", trace, "--"])[1].values()
    assert "recording this process already" in failure


@pytest.mark.long
def test_it_needs_no_ptrace_to_find_the_line(run, build):
    forbidding = [build("attach/server.c"), "no-ptrace"]
    (failure,) = run("marked.py", "-k", "same_string", before=forbidding)[1].values()
    assert "the test leaks" in failure and 'same.append("again")' in failure


def test_unused_it_loads_nothing(installed, tmp_path):
    (tmp_path / "test_alone.py").write_text(
        "import sys\n"
        "def test(request):\n"
        "    assert 'libseep' not in open('/proc/self/maps').read()\n"
        "    assert [name for name in sys.modules if 'seep' in name] == ['seep', 'seep.pytest_plugin']\n"
    )
    execute(installed, "-m", "pytest", "-W", "error::pytest.PytestUnknownMarkWarning", cwd=tmp_path)
