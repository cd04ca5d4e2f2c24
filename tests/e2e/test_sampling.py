import json
from statistics import mean, stdev

import pytest
from harness import ROOT, SEEP, SHIM, execute, growing, live_bytes, one_line, record, report, seep

RATE, ITERATIONS = 20_000, 400


def sampled(trace, *command, seed=1, size="64KiB"):
    return record(
        trace, *command, flags=["--force", "--sample", size], env={"SEEP_SAMPLE_SEED": seed}
    )


@pytest.mark.long
def test_estimates_are_unbiased_and_error_bars_cover_the_truth(build, trace):
    rates, totals, covered = [], [], 0
    for seed in range(1, 101):
        sampled(trace, build("known_leak.c"), seed=seed)
        result = json.loads(execute(SEEP, "report", "--json", trace).stdout)
        totals.append(live_bytes(result, "keep"))
        (finding,) = result["findings"]
        rates.append(finding["bytes_per_iteration"])
        covered += abs(rates[-1] - RATE) <= finding["bytes_per_iteration_error"]
    for estimates, truth in (rates, RATE), (totals, RATE * ITERATIONS):
        assert abs(mean(estimates) - truth) < 3 * stdev(estimates) / 10
    assert 89 <= covered <= 99  # of a stated 95


def test_reports_say_that_they_are_estimates(build, trace):
    sampled(trace, build("known_leak.c"))
    result = report(trace)
    assert result["processes"][0]["sampled"]
    assert growing(result, "keep")
    text = seep("report", trace).stdout
    assert "estimate" in text
    assert "±" in text


def test_every_sampled_block_is_seen_to_end(build, trace):
    """At this size the first table of watched blocks overflows."""
    sampled(trace, build(ROOT / "tests/bench/churn.c"), 300_000, 4, size="16")
    result = report(trace, "--top", "0")
    assert live_bytes(result, "descend") == 0
    assert live_bytes(result, "leak_one") == pytest.approx(4 * 293 * 48, rel=0.05)


def test_check_weighs_the_error(build, trace):
    sampled(trace, build("known_leak.c"))
    estimate = report(trace)["findings"][0]["bytes_per_iteration"]
    for budget, status in (RATE / 2, 1), (estimate * 1.01, 2), (RATE * 2, 0):
        seep("check", "--max-growth", f"{budget:.0f}/iter", trace, status=status)


def test_check_does_not_pass_a_budget_that_sampling_cannot_see(build, trace):
    sampled(trace, build("known_leak.c"), 0, size="512KiB")
    seep("check", "--max-growth", "16/iter", trace, status=2)
    seep("check", "--max-growth", "1MB/iter", trace)


@pytest.mark.parametrize("size", ["0", "-5", "0.2", "9000TB", "2GiB", "lots"])
def test_a_bad_sample_size_is_refused(trace, size):
    one_line(seep("run", "-o", trace, f"--sample={size}", "--", "true", status=125), "--sample")
    environment = {"LD_PRELOAD": SHIM, "SEEP_OUT": trace, "SEEP_SAMPLE": size}
    one_line(execute("/bin/true", env=environment), "SEEP_SAMPLE")
