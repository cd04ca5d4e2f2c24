"""Verdicts, rates and the text report, on programs whose truth is known."""

import os
import pty
import re

import pytest
from harness import (
    ROOT,
    SEEP,
    SHIM,
    execute,
    functions,
    growing,
    line_of,
    live_bytes,
    record,
    report,
    seep,
    sites,
)

RATES = {
    "grows_reachable": 4096,
    "grows_under_sawtooth": 2000,
    "grows_in_bursts": 1000,
    "grows_by_doubling": 512,
    "grows_lost": 64,
}


def shape(entry):
    return next((name for name in functions(entry) if re.match("grows_|bounded_", name)), None)


@pytest.fixture(scope="module")
def marked(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("marked") / "trace", build("shapes.c"), 400, "marks")


def test_five_growers_with_their_rates_largest_first(marked):
    result = report(marked)
    assert [shape(finding) for finding in result["findings"]] == list(RATES)
    for finding in growing(result):
        assert finding["bytes_per_iteration"] == pytest.approx(RATES[shape(finding)], rel=0.1)
    assert {shape(site) for site in sites(result) if site["verdict"] == "growing"} == set(RATES)
    assert growing(result, "grows_lost")[0]["blocks_per_iteration"] == pytest.approx(1)
    assert result["warnings"] == []


def test_five_growers_without_marks_under_plain_preloading(build, trace):
    execute(build("shapes.c"), env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace})
    result = report(trace)
    assert sorted(map(shape, growing(result))) == sorted(RATES)
    assert {finding["bytes_per_iteration"] for finding in growing(result)} == {None}
    large, small = (growing(result, name)[0] for name in ("grows_reachable", "grows_lost"))
    assert large["bytes_per_second"] / small["bytes_per_second"] == pytest.approx(64, rel=0.1)


def test_stacks_have_inlined_frames_and_lines(marked):
    (finding,) = growing(report(marked), "grows_reachable")
    assert functions(finding)[:3] == ["push", "grows_reachable", "main"]
    assert finding["stack"][0]["line"] == line_of("shapes.c", "node *block = malloc(size)")
    assert finding["stack"][0]["file"].endswith("shapes.c")


def test_teardown_is_cut_off(marked):
    result = report(marked)
    assert live_bytes(result, "grows_reachable") == 0
    assert growing(result, "grows_reachable")[0]["live_bytes"] == 400 * 4096


def test_at_shows_any_moment(marked):
    assert live_bytes(report(marked, "--at", "mark:12"), "grows_reachable") == 12 * 4096
    peak = report(marked, "--at", "peak")
    assert live_bytes(peak, domain="heap") == peak["processes"][0]["peak_bytes"]["heap"]


def test_from_and_to_choose_what_is_judged(marked):
    early = report(marked, "--from", "mark:5", "--to", "mark:75")
    assert growing(early, "bounded_warm_up")[0]["bytes_per_iteration"] == pytest.approx(100_000)
    assert not growing(report(marked, "--from", "mark:100"), "bounded_warm_up")


def test_top_limits_the_findings(marked):
    assert len(report(marked, "--top", "2")["findings"]) == 2
    assert seep("report", "--top", "0", marked).stdout.count("GROWING") == 5


def test_the_first_screen_is_the_answer(marked):
    lines = seep("report", marked).stdout.splitlines()
    assert len(lines) <= 50
    top = "\n".join(lines[:8])
    assert "+4.10 kB/iter" in top
    assert f"shapes.c:{line_of('shapes.c', 'SITE grows_reachable')}" in top
    assert any("bounded_big_base" in line for line in lines[8:])  # in the tree at the peak


def test_colour_only_on_a_terminal(marked):
    def on_terminal(*prefix):
        output = []
        command = ["env", "-u", "NO_COLOR", "TERM=xterm", *prefix, str(SEEP), "report", str(marked)]
        if not (forked := pty.fork())[0]:
            os.execvp("env", command)
        try:
            while output.append(os.read(forked[1], 4096)) or output[-1]:
                pass
        except OSError:  # the child has closed the terminal
            pass
        os.waitpid(forked[0], 0)
        return b"".join(output)

    assert "\033" not in seep("report", marked).stdout
    assert b"\033[" in on_terminal()
    assert b"\033[" not in on_terminal("NO_COLOR=1")


def test_a_short_run_is_inconclusive_and_says_what_would_settle_it(build, trace):
    record(trace, build("shapes.c"), 4, "marks")
    assert not growing(report(trace))
    text = seep("report", trace).stdout
    assert "inconclusive" in text.lower()
    assert "10 iterations" in text


def test_ten_iterations_are_enough(build, trace):
    record(trace, build("shapes.c"), 10, "marks")
    assert growing(report(trace), "grows_reachable")[0]["bytes_per_iteration"] == 4096


def test_a_leak_that_passes_from_stack_to_stack_is_one_finding(build, trace):
    (finding,) = report(record(trace, build("relay.c")))["findings"]
    assert (finding["verdict"], functions(finding)[0]) == ("growing", "remember")
    assert finding["bytes_per_iteration"] == pytest.approx(1000, rel=0.02)
    assert 400_000 <= finding["live_bytes"] <= 500_000  # none of the table's


@pytest.mark.long
def test_a_brief_worker_in_a_long_job_is_judged(build, trace):
    record(trace, "sh", "-c", '"$0" 60; sleep 4; true', build("shapes.c"))
    result = report(trace)
    assert [each["command"][-1] for each in result["processes"] if each["judged"]] == ["60"]
    assert growing(result, "grows_reachable")
    assert "processes with no loop" in " ".join(seep("report", trace).stdout.split())


@pytest.mark.long
def test_the_heap_peak_is_within_a_hundredth_of_massifs(trace, tmp_path):
    script = (ROOT / "tests/bench/tables.sql").read_text().replace("300000", "40000")
    record(trace, "sqlite3", ":memory:", input=script)
    output = tmp_path / "massif.out"
    massif = ["valgrind", "--tool=massif", "--peak-inaccuracy=0", f"--massif-out-file={output}"]
    execute(*massif, "sqlite3", ":memory:", input=script)
    theirs = max(map(int, re.findall(r"mem_heap_B=(\d+)", output.read_text())))
    assert report(trace)["processes"][0]["peak_bytes"]["heap"] == pytest.approx(theirs, rel=0.01)
