"""`seep check`: budgets, exit codes, JUnit XML and what counts as evidence."""

import os
import re
import resource
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import CHECKED, SEEP, execute, line_of, one_line, record, report, seep

KNOBS = "gate/knobs.c"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
ROUNDS = int(os.environ.get("GATE_ROUNDS", 3))


@pytest.fixture(scope="module")
def leaky(build, tmp_path_factory):
    """Per iteration: 1000 and 300 bytes of heap, 8 KiB mapped, and 50 bytes of a pool."""
    knobs = ("first=1000", "second=300", "mapped=8192", "pooled=50")
    return record(tmp_path_factory.mktemp("leaky"), build(KNOBS), *knobs)


@pytest.fixture(scope="module")
def sound(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("sound"), build(KNOBS))


def results(done):
    return {
        name: result
        for result, name in re.findall(r"^(PASS|FAIL|CANNOT JUDGE)  (.*?):", done.stdout, re.M)
    }


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.long(but=1)
def test_64_bytes_are_found_under_noise(build, trace, seed):
    service = "gate/noisy_service.c"
    done = seep("check", "-o", trace, "--", build(service), "leaky", seed, status=1)
    assert f"at noisy_service.c:{line_of(service, 'the leak')} " in done.stdout
    assert done.stdout.count("GROWING") == 1 and "+64 B/iter" in done.stdout
    seep("check", "--max-growth", "32B/iter", trace, status=1)


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.long(but=1)
def test_noise_alone_passes(build, trace, seed):
    seep("check", "-o", trace, "--", build("gate/noisy_service.c"), "mended", seed)
    seep("check", "--max-growth", "32B/iter", trace)


def test_a_failure_gives_the_stack_the_rate_and_the_budget(leaky):
    text = seep("check", "--max-growth", "heap=1KiB/iter", leaky, status=1).stdout
    assert "FAIL  growth heap: +1.30 kB/iter, over the budget of 1.02 kB/iter" in text
    assert f"knobs.c:{line_of(KNOBS, 'void first_leak')}" in text and "second_leak" in text


@pytest.mark.parametrize(
    "budgets, expected",
    [
        ([], {"growth heap": "FAIL", "growth mmap": "FAIL", "growth pool.rows": "FAIL"}),
        (
            ["--max-growth", "1300/iter"],
            {"growth heap": "PASS", "growth mmap": "FAIL", "growth pool.rows": "PASS"},
        ),
        (
            ["--max-growth", "mmap=8KiB/iter", "--max-growth", "1300/iter"],
            {"growth heap": "PASS", "growth mmap": "PASS", "growth pool.rows": "PASS"},
        ),
        (["--max-growth", "heap=1299/iter"], {"growth heap": "FAIL"}),
        (["--max-growth", "pool = 49 B/iter"], {"growth pool.rows": "FAIL"}),
        (["--max-growth", "2kB/iter", "--domain", "heap"], {"growth heap": "PASS"}),
        (["--max-growth", "heap=1kB/h"], {"growth heap": "FAIL"}),
        (["--max-growth", "heap=1GB/s"], {"growth heap": "PASS"}),
        (["--max-peak", "heap=5MB"], {"peak heap": "PASS"}),
        (["--max-peak", "heap=4.9MB"], {"peak heap": "FAIL"}),
        (["--max-unfreed", "heap=52000"], {"unfreed heap": "PASS"}),
        (["--max-unfreed", "heap=51999"], {"unfreed heap": "FAIL"}),
        (
            ["--max-peak", "mmap=320KiB", "--max-unfreed", "pool.rows=1999"],
            {"peak mmap": "PASS", "unfreed pool.rows": "FAIL"},
        ),
    ],
)
def test_budgets_by_domain(leaky, budgets, expected):
    assert results(seep("check", *budgets, leaky, status="FAIL" in expected.values())) == expected


def test_a_broken_size_budget_names_the_largest_site(leaky):
    assert "spike" in seep("check", "--max-peak", "heap=1MB", leaky, status=1).stdout
    assert "first_leak" in seep("check", "--max-unfreed", "heap=0", leaky, status=1).stdout


@pytest.mark.parametrize(
    ("rate", "budget"), [("100 bytes/iter", "100 B/iter"), ("10MB/day", "116 B/s"), ("0", "0 B/s")]
)
def test_more_rates_and_what_they_mean(leaky, rate, budget):
    assert f"the budget of {budget}" in seep("check", "--max-growth", rate, leaky, status=1).stdout


@pytest.mark.parametrize(
    "rate", ["1.5 MB/iter", "64kib/ITER", " 9 K / iteration ", "9000 bytes/iter", "1 TB per second"]
)
def test_rates_as_people_type_them(leaky, rate):
    seep("check", "--max-growth", rate, leaky)


@pytest.mark.parametrize(
    "option, value",
    [
        ("--max-growth", "64KiB"),
        ("--max-growth", "1MB/fortnight"),
        ("--max-growth", "-1/s"),
        ("--max-growth", "1,5MB/s"),
        ("--max-peak", "lots"),
        ("--max-peak", ""),
        ("--max-peak", "hep=1MB"),
        ("--max-unfreed", "1MB/s"),
        ("--max-lost", "heap=0"),
    ],
)
def test_bad_budgets_are_refused_before_the_command_runs(tmp_path, option, value):
    done = seep("check", option, value, "--", "touch", tmp_path / "ran", status=2)
    one_line(done, option)
    assert not (tmp_path / "ran").exists()


def test_bad_usage(sound):
    for arguments in ([], ["--"], [sound, sound], ["--no-such-flag", sound]):
        one_line(seep("check", *arguments, status=2), "--help")


def test_a_failed_command_exits_3(build, tmp_path):
    assert "status 5" in seep("check", "--", build(KNOBS), "first=9", "status=5", status=3).stdout
    seep("check", "--", "sh", "-c", "kill -9 $$", status=3)
    seep("check", "--", tmp_path / "missing", status=3)


def test_the_trace_is_kept_only_after_a_failure(build, tmp_path):
    seep("check", "--", build(KNOBS), env={"TMPDIR": tmp_path}, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
    done = seep("check", "--", build(KNOBS), "first=9", env={"TMPDIR": tmp_path}, status=1)
    (kept,) = tmp_path.iterdir()
    assert str(kept) in done.stderr and report(kept)["findings"]


def assert_cannot_judge(*arguments, cause):
    done = seep("check", *arguments, status=2)
    assert set(results(done).values()) == {"CANNOT JUDGE"} and cause in done.stdout


@pytest.mark.parametrize("budget", [[], ["--max-growth", "1GB/s"], ["--max-peak", "1GB"]])
def test_no_evidence_never_passes(build, tmp_path, budget):
    static = build(KNOBS, "-static")
    assert_cannot_judge(*budget, "--", static, cause="not traced")
    hidden = record(tmp_path / "hidden", "sh", "-c", f"{static} pause=10000; true")
    assert_cannot_judge(*budget, hidden, cause="not traced")
    cut = record(tmp_path / "cut", build("many_stacks.c"), 14, 1, flags=["--max-size", "64KiB"])
    assert_cannot_judge(*budget, cut, cause="recording stopped")
    assert_cannot_judge(*budget, tmp_path, cause="no trace files")
    assert_cannot_judge(*budget, tmp_path / "nowhere", cause="nowhere")
    (file,) = record(tmp_path / "damaged", build(KNOBS), "first=9").glob("*.seep")
    os.truncate(file, 5000)
    assert_cannot_judge(*budget, file, cause="damaged")


def test_a_short_run_cannot_be_judged(build, trace, tmp_path):
    record(trace, build(KNOBS), "iterations=3")
    assert_cannot_judge(trace, cause="too short")
    assert_cannot_judge("--write-baseline", tmp_path / "baseline", trace, cause="too short")
    assert not (tmp_path / "baseline").exists()
    seep("check", "--max-peak", "6MB", trace)


def test_a_budget_per_iteration_needs_marks(build, trace):
    record(trace, build(KNOBS), "marks=0", "iterations=300", "pause=4000")
    assert_cannot_judge("--max-growth", "1MB/iter", trace, cause="marks")
    seep("check", "--max-growth", "1MB/s", trace)


def test_a_budget_for_an_absent_domain_cannot_be_judged(sound):
    assert_cannot_judge("--max-peak", "cuda.device=1GB", sound, cause="nothing was recorded")
    assert_cannot_judge("--domain", "cuda", sound, cause="nothing was recorded")


def test_sampling_cannot_vouch_for_a_small_budget(build, trace):
    record(trace, build(KNOBS), "first=64", flags=["--sample", "64MiB"])
    assert_cannot_judge("--max-growth", "heap=16/iter", trace, cause="sampl")


def junit_cases(path):
    root = ElementTree.parse(path).getroot()
    (suite,) = root
    assert root.tag == "testsuites" and int(suite.get("tests")) == len(suite)
    for count, tag in ("failures", "failure"), ("errors", "error"):
        assert int(suite.get(count)) == len(list(suite.iter(tag)))
    cases = {case.get("name"): next(iter(case), None) for case in suite}
    assert len(cases) == len(suite)
    return cases


def test_junit(leaky, sound, build, tmp_path):
    xml = tmp_path / "seep.xml"
    seep("check", "--junit", xml, sound)
    assert junit_cases(xml) == {"growth heap": None}

    seep("check", "--junit", xml, "--max-growth", "1KiB/iter", leaky, status=1)
    cases = junit_cases(xml)
    assert cases["growth pool.rows"] is None and cases["growth heap"].tag == "failure"
    assert "budget" in cases["growth heap"].get("message")
    assert "first_leak" in cases["growth heap"].text

    seep("check", "--junit", xml, "--", build(KNOBS), "iterations=2", "status=1", status=3)
    assert junit_cases(xml)["command"].tag == "error"
    seep("check", "--junit", xml, tmp_path / "nowhere", status=2)
    assert junit_cases(xml)["evidence"].tag == "error"


def test_odd_names_stay_text(build, trace, sound, tmp_path):
    record(trace, build("odd_names.c"), b"\x1b[2J\xff\n<a>")
    xml, baseline = tmp_path / "seep.xml", tmp_path / "baseline"
    texts = [
        seep("check", "--junit", xml, trace, status=1).stdout,
        seep("diff", sound, trace).stdout,
        seep("diff", "--json", sound, trace).stdout,
        seep("watch", trace).stdout,
    ]
    seep("check", "--write-baseline", baseline, trace)
    seep("check", "--baseline", baseline, trace)
    cases = junit_cases(xml)
    assert "growth pool.<b>;#\\x1b" in cases
    for text in (*texts, baseline.read_text(), cases["growth heap"].text):
        assert "<img src=x onerror=alert(3)>;#' 12" in text
        assert not re.search("[\x00-\x09\x0b-\x1f\udc80-\udcff]", text)


@pytest.mark.parametrize("option", ["--junit", "--write-baseline"])
def test_a_failed_write_leaves_the_old_file(sound, tmp_path, option):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    old = tmp_path / "old"
    old.write_text("good")
    one_line(seep("check", option, old, sound, status=2, preexec_fn=limit_file_size), old)
    assert old.read_text() == "good" and list(tmp_path.iterdir()) == [old]
    one_line(seep("check", option, tmp_path / "no/folder", sound, status=2), "no/folder")


@pytest.mark.parametrize("command", ['check "$1"', 'diff "$1" "$1"', 'watch "$1"'])
def test_a_full_stdout_is_an_error(sound, command):
    done = execute("sh", "-c", f'"$0" {command} >/dev/full', CHECKED, sound, status=2)
    one_line(done, "cannot write")


@pytest.mark.long
def test_the_analyzer_streams(build, tmp_path):
    """seep's own gate. A trace with 20 times the events may cost no more than a byte for each block
    in it, and nothing may be lost."""

    def report_on(blocks):
        trace = tmp_path / str(blocks)
        record(trace, build("gate/long_run.c"), blocks, env={"SEEP_FOLD": 0})
        return SEEP, "report", "--json", trace

    (short,) = report(record(tmp_path / "own", *report_on(100_000), flags=["--holders"]))[
        "processes"
    ]
    budgets = ("--max-peak", f"heap={short['peak_bytes']['heap'] + 2_000_000}", "--max-lost", "4kB")
    done = seep("check", *budgets, "-o", tmp_path / "gate", "--", *report_on(2_000_000))
    assert results(done) == {"peak heap": "PASS", "lost": "PASS"}


@pytest.mark.skipif(not POCL.exists(), reason="PoCL is not installed")
def test_a_budget_in_bytes_allows_no_handles(build, trace, tmp_path):
    env = {"OCL_ICD_VENDORS": POCL, "XDG_CACHE_HOME": tmp_path}
    record(trace, build("holders/opencl_tiles.c", "-lOpenCL"), env=env)
    for budget in ("1MB/iter", "opencl=1MB/iter"):
        found = results(seep("check", "--max-growth", budget, trace, status=1))
        assert [name for name in found if found[name] != "PASS"] == ["growth opencl.event"]
        seep("check", "--max-growth", budget, "--max-growth", "opencl.event=1/iter", trace)
