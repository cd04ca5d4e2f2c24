"""The ledger against the kernel's count of resident memory, and `resident=` budgets."""

import pytest
from harness import SEEP, execute, growing, one_line, record, report, seep
from processes import in_namespaces, preloading

STEP = 1 << 16


@pytest.fixture(scope="module")
def bypass(build):
    return build("bypass.c")


@pytest.fixture(scope="module")
def raw(bypass, tmp_path_factory):
    return record(tmp_path_factory.mktemp("raw"), bypass, "raw", "leaky", "marks")


def prose(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("way", "mapping", "cause"),
    [
        ("raw", "anonymous memory", "raw system calls"),
        ("own_break", "brk", "raw system calls"),
        ("static_array", "static data of bypass", "static array"),
        ("arena", "anonymous memory", "still filling"),
        ("large_block", "anonymous memory", "still filling"),
        ("extents", "anonymous memory", "still filling"),
        ("detached_threads", "thread stacks", "detached threads"),
        ("heap_and_raw", "anonymous memory", "raw system calls"),
    ],
)
@pytest.mark.long(but=1)
def test_its_rate_its_mapping_and_its_cause(bypass, trace, way, mapping, cause):
    # The watcher lists no mappings while it takes a snapshot, and this run is brief.
    found = report(record(trace, bypass, way, "leaky", "marks", flags=["--light"]))["unexplained"]
    assert found["bytes_per_iteration"] == pytest.approx(STEP, rel=0.2)
    assert mapping in found["mappings"][0]["name"] and cause in found["cause"]
    if cause == "still filling":
        assert found["mappings"][0]["stack"][0]["function"] == way
    assert seep("report", trace).stdout.splitlines()[2].startswith("UNEXPLAINED  resident  +")
    assert seep("check", trace, status=None).returncode in (1, 2)


@pytest.mark.parametrize("style", ["marks", "plain", "silent"])
@pytest.mark.parametrize("way", ["raw", "arena"])
@pytest.mark.long(but=2)
def test_it_never_passes_until_it_levels_off(bypass, tmp_path, way, style):
    for form, status in ("leaky", 2), ("healthy", 0):
        seep("check", "-o", tmp_path / form, "--", bypass, way, form, style, status=status)


@pytest.mark.parametrize("way", ["heap", "small_blocks"])
@pytest.mark.long(but=1)
def test_a_recorded_leak_and_its_headers_are_explained(bypass, trace, way):
    result = report(record(trace, bypass, way, "leaky"))
    assert growing(result) and result["unexplained"] == {"bytes_per_second": 0, "checked": True}


@pytest.mark.long(but=1)
@pytest.mark.parametrize(("megabytes", "status"), [(128, 0), (4096, 2)])
def test_a_parents_shared_mapping_is_a_bound_unless_it_is_far_off(build, trace, megabytes, status):
    done = seep("check", "-o", trace, "--", build("shared_buffers.c"), megabytes, status=status)
    assert ("Bounded: 3" in done.stdout) == (status == 0)


@pytest.mark.parametrize("program", ["fills_an_array.c", "fills_and_forks.c"])
@pytest.mark.long(but=1)
def test_an_array_that_is_filled_before_the_loop_is_loaded(build, trace, program):
    seep("check", "-o", trace, "--", build(program), status=0)


def test_plain_preloading_uses_the_samples_that_it_has(bypass, trace):
    execute(bypass, "raw", "leaky", "marks", env=preloading(trace))
    found = report(trace)["unexplained"]
    assert found["bytes_per_iteration"] == pytest.approx(STEP, rel=0.1)
    assert "seep run" in found["remedy"] and found["mappings"] == []


def test_the_headline_and_diff_say_so(bypass, raw, trace):
    done = seep("run", "-o", trace, "--", bypass, "raw", "leaky")
    assert done.stderr.startswith("seep: UNEXPLAINED resident +")
    said = seep("diff", raw, trace).stdout
    assert "UNEXPLAINED NOW" in said and "No change" not in said


@pytest.mark.parametrize(
    ("budgets", "status"),
    [
        (["--max-growth", "resident=32KiB/iter"], 1),
        (["--max-growth", " Resident = 100KiB/iter"], 0),
        (["--max-peak", "resident=20MB"], 1),
        (["--max-peak", "resident=60MB"], 0),
        (["--max-growth", "1KiB/iter"], 2),
        (["--max-growth", "100KiB/iter"], 0),
        (["--max-growth", "heap=1KiB/iter"], 0),
        (["--max-growth", "1KiB/iter", "--max-growth", "resident=100KiB/iter"], 0),
        (["--max-growth", "1KiB/iter", "--max-peak", "resident=60MB"], 2),
        (["--max-peak", "1MB"], 0),
    ],
)
def test_budgets(raw, budgets, status):
    done = seep("check", *budgets, raw, status=status)
    assert ("UNEXPLAINED" in done.stdout) == (status != 0)


def test_a_resident_budget_gives_a_recorded_cause_too(bypass, trace):
    record(trace, bypass, "heap", "leaky", "marks")
    for budget in ["--max-growth", "resident=0"], ["--max-peak", "resident=10MB"]:
        assert "GROWING heap +65.5 kB/iter" in prose(seep("check", *budget, trace, status=1))
    one_line(seep("check", "--max-unfreed", "resident=1MB", trace, status=2), "resident")


def test_baselines(raw, tmp_path):
    file = tmp_path / "baseline"
    for version in 1, 2:
        file.write_text(f"seep baseline {version}\n")
        seep("check", "--baseline", file, raw, status=2)
        seep("check", "--baseline", file, "--max-growth", "1KiB/iter", raw, status=2)
    seep("check", "--write-baseline", file, raw)
    seep("check", "--baseline", file, raw)


def test_without_proc_it_says_that_resident_memory_was_not_checked(bypass, trace):
    script = 'mount -t tmpfs none /proc; exec env "$@"'
    variables = [f"{name}={value}" for name, value in preloading(trace).items()]
    execute(*in_namespaces("-m", script, *variables, bypass, "raw", "leaky"))
    assert report(trace)["unexplained"]["checked"] is False
    for command in ["report"], ["check", "--max-growth", "heap=0"]:
        assert "resident memory was not checked" in seep(*command, trace).stderr
    for budget in [], ["--max-growth", "1GB/s"], ["--max-peak", "resident=1GB"]:
        assert "was not checked" in seep("check", *budget, trace, status=2).stdout


def test_damaged_samples_stop_a_pass_and_a_cut_last_line_does_not(bypass, trace):
    record(trace, bypass, "raw", "healthy")
    (samples,) = trace.glob("*-samples")
    whole = samples.read_text()
    samples.write_text(whole + "s 123")  # as a watcher leaves it that is killed
    seep("check", trace)
    samples.write_text(whole.replace("\ns ", "\ns x", 1))
    assert "samples" in seep("check", trace, status=2).stdout
    execute(SEEP, "run", "--force", "-o", trace, "true")
    assert not samples.exists()
