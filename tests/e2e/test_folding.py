"""Folding short-lived blocks keeps the trace small, and changes no figure."""

import pytest
from harness import ROOT, live_bytes, record, report, seep, sites


@pytest.mark.parametrize("seed, fold", [(1, 1), (2, 1), (3, 1), (4, 1), (1, 0)])
@pytest.mark.long(but=2)
def test_marks_peak_and_totals_equal_the_programs_own(build, trace, seed, fold):
    done = seep(
        "run", "-q", "-o", trace, "--", build("random_heap.c"), seed, env={"SEEP_FOLD": fold}
    )
    *at_marks, peak, calls, allocated = map(int, done.stdout.split())
    for number in 1, 5, len(at_marks):
        result = report(trace, "--at", f"mark:{number}")
        assert live_bytes(result, "set_slot") == at_marks[number - 1]
    assert live_bytes(report(trace, "--at", "peak"), "set_slot") == peak
    own = sites(report(trace), "set_slot")
    assert sum(site["allocations"] for site in own) == calls
    assert sum(site["allocated_bytes"] for site in own) == allocated


def test_calls_next_to_a_pause_stay_on_their_side_of_it(build, trace):
    record(trace, build("pauses.c"))
    levels = [
        live_bytes(report(trace, "--at", f"{share}%"), "hold") for share in range(10, 100, 10)
    ]
    assert set(levels) == {0, 100_000}


@pytest.mark.parametrize("threads", [1, 4])
def test_the_trace_grows_with_survivors(build, trace, threads):
    calls = 4_000_000
    churn = build(ROOT / "tests/bench/churn.c")
    done = seep("run", "-q", "-o", trace, "--", churn, calls // threads, threads)
    result = report(trace, "--top", "0")
    assert live_bytes(result, "leak_one") == int(done.stdout.split()[2])
    assert live_bytes(result, "descend") == 0
    assert sum(site["allocations"] for site in sites(result, "descend")) == calls
    assert sum(file.stat().st_size for file in trace.glob("*.seep")) < calls + threads * 200_000


def test_a_realloc_whose_result_dies_young_still_ends(build, trace):
    result = report(record(trace, build("shrinks.c")), "--at", "mark:20")
    assert live_bytes(result) == 0
    assert result["findings"] == []


def test_ended_threads_pass_their_rings_on(build, trace):
    record(trace, build("vfork_threads.c"))
    assert sum(file.stat().st_size for file in trace.glob("*.seep")) < 2_000_000
