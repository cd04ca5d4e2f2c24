"""`seep check` with no flags, on the ways in which a leak can hide and a healthy program can grow."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, growing, record, report, seep

sys.path.append(str(ROOT / "tests/corpus"))
from cases import PHASES, SCENE_RATES, SCENES, SERVICES, sysroot_of, unpack_stored  # noqa: E402

SEEDS = range(1, int(os.environ.get("GATE_ROUNDS", 1)) + 1)


@pytest.fixture(scope="module")
def scenes(build):
    return build("gate/scenes.cpp")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """stored("epochs.healthy") gives the arguments that name that scene's trace in the corpus."""
    traces = unpack_stored(tmp_path_factory.mktemp("corpus"), "scenes")
    return lambda case: [trace := traces[f"scenes/{case}.idle.1"], *sysroot_of(trace)]


def prose(done):
    return " ".join(done.stdout.split())


OWED = {"scenes": SCENES, "phases": PHASES, "services": SERVICES}


@pytest.mark.parametrize(
    "source, name", [(source, name) for source in OWED for name in OWED[source]]
)
@pytest.mark.long(but=1)
def test_the_exit_code(build, tmp_path, source, name):
    scenes = build(f"gate/{source}.cpp")

    def check(run):
        trace = tmp_path / "-".join(map(str, run))
        return seep("check", "-o", trace, "--", scenes, name, *run, status=None)

    owed = {"healthy": {0}, "leaky": OWED[source][name]}
    runs = [(form, seed) for form in owed if owed[form] for seed in SEEDS]
    with ThreadPoolExecutor(4) as pool:
        for run, done in zip(runs, pool.map(check, runs)):
            assert done.returncode in owed[run[0]], (run, done.stdout)


@pytest.mark.parametrize(("name", "rate"), SCENE_RATES.items())
@pytest.mark.long
def test_the_rate_is_the_leaks_own(scenes, tmp_path, name, rate):
    for seed in range(1, 11):
        (finding,) = growing(report(record(tmp_path / str(seed), scenes, name, "leaky", seed)))
        assert finding["bytes_per_iteration"] == pytest.approx(rate, rel=0.1)


def test_the_report_says_when_it_grew_and_what_was_left_out(stored):
    trace = stored("load_then_idle.leaky")
    result = report(*trace)
    (finding,), (process,) = result["findings"], result["processes"]
    idle_from = process["seconds"] - 2
    assert finding["from_seconds"] < 0.2 * idle_from
    assert finding["to_seconds"] == pytest.approx(idle_from, abs=0.5)
    assert [each["kind"] for each in process["stretches"]].count("judged") == 1
    assert re.search(r"Judged: .* calls\)\. Left out: .*nearly idle", prose(seep("report", *trace)))


def test_a_finding_that_grew_in_only_one_loop_says_when(stored):
    assert "It grew from" in prose(seep("report", *stored("two_unmarked_loops.leaky")))


def test_each_label_is_a_loop(stored):
    said = prose(seep("check", *stored("train_then_evaluate.healthy")))
    assert re.search("Judged: .* of 'train'.* of 'evaluate'", said)


def test_loading_is_named_with_its_bytes(stored):
    said = prose(seep("check", *stored("load_then_serve.healthy")))
    assert re.search(r"Loaded: [\d.]+ MB.* at take .*Left out: .*loading", said)


def test_the_remedy_for_a_large_first_loop_settles_it(stored):
    trace = stored("two_unmarked_loops.leaky")
    finding = report(*trace)["findings"][0]
    assert finding["verdict"] == "inconclusive" and finding["material"]
    rest, first = re.findall(r"(--from|--to) ([\d.]+s)", finding["remedy"])
    seep("check", *rest, *trace, status=0)
    seep("check", *first, *trace, status=1)


def test_too_little_work_says_how_much_is_needed(build, trace):
    done = seep("check", "-o", trace, "--", build("steps.c"), "many=8", status=2)
    assert re.search(r"with \d+ times the work", prose(done))


def test_a_sampled_trace_is_judged_by_its_old_blocks_too(scenes, tmp_path):
    for form, status in ("leaky", 1), ("healthy", 0):
        command = [scenes, "under_few_collections", form, 1]
        flags = ["--sample", "8KiB", "-o", tmp_path / form]
        seep("check", *flags, "--", *command, status=status, env={"SEEP_SAMPLE_SEED": 1})
