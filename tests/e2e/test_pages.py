"""Growth that has no block to blame: pages that forks copy, and fragments."""

import json
import sys

import pytest
from harness import PROGRAMS, execute, line_of, record, report, seep


def flat(done):
    return " ".join(done.stdout.split())


def leak_in(result, domain):
    return next((leak for leak in result["leaks"] if leak["domain"] == domain), None)


# ---- Fragments ----


@pytest.fixture(scope="module")
def holes(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("holes") / "trace", build("fragments.c"), "holes")


def assert_predicts_trim(leak, result, program, mode):
    given_back = int(execute(program, mode, env={"TRIM": 1}).stdout)
    assert abs(leak["trim_bytes"] - given_back) < 0.05 * result["job"]["peak_resident_bytes"]


def test_holes_lead_with_their_line_and_what_a_trim_gives(build, holes):
    result = report(holes)
    leak = result["leaks"][0]
    assert (leak["domain"], leak["verdict"]) == ("fragments", "growing")
    assert leak["at"]["line"] == line_of("fragments.c", "the message")
    assert leak["bytes_per_iteration"] == pytest.approx(80_000, rel=0.1)
    assert leak["held_by"][-1]["root"] == "messages"
    assert_predicts_trim(leak, result, build("fragments.c"), "holes")


def test_fragments_are_a_leak_in_the_gate_baselines_junit_and_diff(build, holes, tmp_path):
    failed = seep("check", "--junit", tmp_path / "junit.xml", holes, status=1)
    assert "FAIL  growth fragments" in failed.stdout
    assert "growth fragments" in (tmp_path / "junit.xml").read_text()
    seep("check", "--max-growth", "fragments=1GB/s", "--max-growth", "heap=1MB/s", holes)
    seep("check", "--write-baseline", tmp_path / "baseline", holes)
    seep("check", "--baseline", tmp_path / "baseline", holes)
    fixed = record(tmp_path / "fixed", build("fragments.c"), "fixed")
    assert not report(fixed)["leaks"] and seep("check", fixed)
    assert "fragments" in seep("diff", fixed, holes, status=None).stdout


@pytest.mark.long
def test_pinned_pages_are_named_and_fail_no_check(build, trace):
    result = report(record(trace, build("fragments.c"), "pinned"))
    (leak,) = result["leaks"]
    assert (leak["domain"], leak["verdict"]) == ("fragments", "inconclusive")
    assert leak["at"]["line"] == line_of("fragments.c", "the pin")
    assert leak["live_bytes"] == pytest.approx(80e6, rel=0.05)
    assert_predicts_trim(leak, result, build("fragments.c"), "pinned")
    assert "would give back only" in flat(seep("report", trace))
    assert "is kept, but does not rise steadily" in flat(seep("check", trace))


def test_the_cost_of_small_blocks_has_their_headers(holes):
    leak = leak_in(report(holes), "heap")
    assert leak["cost_per_iteration"] / leak["bytes_per_iteration"] == pytest.approx(48 / 40)


# ---- Copies ----


def run_workers(trace, mode):
    return report(record(trace, sys.executable, PROGRAMS / "copies.py", mode))


@pytest.mark.long
def test_workers_that_read_copy_the_list_that_they_read(trace):
    copied = sum(map(int, execute(sys.executable, PROGRAMS / "copies.py", "reads").stdout.split()))
    result = run_workers(trace, "reads")
    leak = result["leaks"][0]
    assert (leak["domain"], leak["verdict"], leak["path"]) == (
        "copied",
        "growing",
        "__main__.rows[…]",
    )
    assert leak["at"]["line"] == line_of("copies.py", "# the rows")
    assert leak["live_bytes"] == pytest.approx(copied, rel=0.25)
    assert "count of references" in flat(seep("report", trace))
    # Three processes have the data resident, and it counts once beside its copies.
    largest = max(process["resident"]["total"] for process in result["processes"])
    assert result["job"]["peak_resident_bytes"] == pytest.approx(largest + copied, rel=0.15)
    seep("check", "--max-peak", f"resident={largest + copied // 2}", trace, status=1)
    assert "FAIL  growth copied" in seep("check", trace, status=1).stdout


@pytest.mark.long
def test_the_collectors_copies_are_told_from_reading(trace):
    result = run_workers(trace, "collects")
    assert leak_in(result, "copied")["verdict"] == "inconclusive"
    assert "gc.freeze()" in seep("report", trace).stdout


@pytest.mark.long
@pytest.mark.parametrize("mode", ["parent", "clone"])
def test_a_parent_that_writes_puts_no_blame_on_its_workers(trace, mode):
    result = run_workers(trace, mode)
    assert "rows" not in json.dumps(leak_in(result, "copied"))
    assert "its parent writes" in flat(seep("report", trace))


@pytest.mark.parametrize("mode", ["buffer", "orphans"])
@pytest.mark.long
def test_workers_that_copy_nothing_pass(trace, mode):
    assert not run_workers(trace, mode)["leaks"]
