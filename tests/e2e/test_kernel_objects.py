"""The os domains: descriptors, threads and shared memory."""

import re

import pytest
from harness import PROGRAMS, execute, functions, growing, one_line, record, report, seep, sites


@pytest.fixture(scope="module")
def program(build):
    return build("kernel_objects.c")


def by_way(result, domain, figure):
    return {
        next(name for name in functions(finding) if name.startswith("via_")): finding[figure]
        for finding in growing(result)
        if finding["domain"] == domain
    }


@pytest.mark.parametrize("flags", [(), ("-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")])
def test_each_way_to_a_descriptor_has_its_stack(build, trace, flags):
    result = report(record(trace, build("kernel_objects.c", *flags), "descriptors", "keep"))
    ways = re.findall(r"^    X\((\w+),", (PROGRAMS / "kernel_objects.c").read_text(), re.M)
    expected = {f"via_{way}": 1 for way in [*ways, "fopen", "opendir"]}
    assert by_way(result, "os.descriptor", "blocks_per_iteration") == pytest.approx(expected)


@pytest.mark.parametrize(
    "part",
    [
        "descriptors",
        "via_vfork",
        "closed_unseen",
        "closed_in_a_range",
        "manners",
        "threads",
        "shared",
    ],
)
def test_what_is_released_is_no_leak(program, trace, part):
    execute(program, part, "release")
    seep("check", "-o", trace, "--", program, part, "release")
    result = report(trace)
    left = [site for site in sites(result) if site["domain"] in ("os.descriptor", "os.shared")]
    assert not [site for site in left if site["live_blocks"]]


def test_the_child_of_a_vfork_does_not_close_its_parents_descriptors(program, trace):
    result = report(record(trace, program, "via_vfork", "keep"))
    assert by_way(result, "os.descriptor", "blocks_per_iteration") == {"via_vfork": 1}


def test_unjoined_threads_come_with_their_stacks(program, trace):
    result = report(record(trace, program, "threads", "keep"))
    assert by_way(result, "os.thread", "blocks_per_iteration") == {"via_pthread": 1, "via_thrd": 1}
    assert by_way(result, "os.thread", "bytes_per_iteration")["via_pthread"] == 1 << 18
    assert "stack of 262 kB" in seep("report", "--top", 0, trace).stdout


def test_shared_memory(program, trace):
    result = report(record(trace, program, "shared", "keep"))
    assert by_way(result, "os.shared", "bytes_per_iteration") == {
        "via_mmap": 2 << 16,
        "via_shmat": 1 << 16,
    }
    assert not result["processes"][0]["peak_bytes"].get("mmap")


def test_a_general_budget_covers_the_os_domains(program, trace):
    record(trace, program, "shared", "keep")
    for measure, tight, wide in (
        ("growth", "1/iter", "1MB/iter"),
        ("peak", "10kB", "1GB"),
        ("unfreed", "10kB", "1GB"),
    ):
        done = seep("check", f"--max-{measure}", tight, trace, status=1)
        assert f"FAIL  {measure} os.shared" in done.stdout
        seep("check", f"--max-{measure}", wide, trace)


def test_descriptors_fail_a_general_budget_and_any_baseline(program, trace, tmp_path):
    record(trace, program, "descriptors", "keep")
    baseline = tmp_path / "baseline"
    baseline.write_text("seep baseline 1\n")
    for flags in ["--max-growth", "0"], ["--max-growth", "1GB/s"], ["--baseline", baseline]:
        assert "FAIL  growth os.descriptor" in seep("check", *flags, trace, status=1).stdout
    seep("check", "--max-growth", "1GB/s", "--max-growth", "os.descriptor=99/iter", trace)


def test_budgets_and_baselines_that_name_the_os_domains(program, trace, tmp_path):
    record(trace, program, "shared", "keep")
    seep("check", trace, status=1)
    for budget in "os=1/iter", "OS.Shared=1/iter":
        seep("check", "--max-growth", budget, trace, status=1)
    seep("check", "--domain", "os.shared", "--max-growth", "1/iter", trace, status=1)
    assert "it used none" in seep("check", "--max-growth", "os.thread=0", trace).stdout
    one_line(seep("check", "--max-growth", "os.threads=0", trace, status=2), "os.threads")

    new = tmp_path / "new"
    seep("check", "--write-baseline", new, trace)
    seep("check", "--baseline", new, trace)
    new.write_text(new.read_text().split("\n")[0])
    seep("check", "--baseline", new, trace, status=1)
