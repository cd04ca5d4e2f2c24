"""A plain run samples the objects of hot Python lines. What that may not cost."""

import os
import statistics
import sys

import pytest
from harness import PROGRAMS, growing, line_of, record, report, seep, sites
from test_python import python  # noqa: F401 (a fixture)

PROGRAM = PROGRAMS / "hot_lines.py"
HOT_LINE = line_of(PROGRAM, "# the hot line")
SEEDS = range(1, int(os.environ.get("THIN_SEEDS", 1)) + 1)


def hot_sites(process):
    return [
        site
        for site in process["sites"]
        if site["domain"] == "heap" and site["stack"][0]["line"] == HOT_LINE
    ]


def total(process, figure):
    return sum(site[figure] for site in hot_sites(process))


def processes_of(trace, interpreter, shape, count, seed=1, flags=()):
    command = interpreter, PROGRAM, shape, count
    record(trace, *command, flags=["--force", *flags], env={"SEEP_SAMPLE_SEED": seed})
    return report(trace, "--top", 0)["processes"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", ["late", "unlisted", "rare"])
@pytest.mark.long
def test_a_leak_at_a_hot_line_fails(python, trace, shape, seed):  # noqa: F811
    record(trace, python, PROGRAM, shape, 10_000_000, env={"SEEP_SAMPLE_SEED": seed})
    seep("check", trace, status=1)
    result = report(trace)
    assert result["leaks"][0]["path"] == "__main__.kept[…]"
    strings = [each for each in growing(result) if each["stack"][0]["line"] == HOT_LINE]
    expected = 30_000 if shape == "late" else 2_500
    assert sum(each["live_blocks"] for each in strings) == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long
def test_a_full_table_hides_no_leak_at_its_line(python, trace, seed):  # noqa: F811
    record(trace, python, PROGRAM, "beside_ring", 4_000_000, env={"SEEP_SAMPLE_SEED": seed})
    assert seep("check", trace, status=None).returncode in (1, 2)


def test_a_hot_line_that_keeps_nothing_passes_with_a_small_trace(python, trace):  # noqa: F811
    (process,) = processes_of(trace, python, "healthy", 3_000_000)
    seep("check", trace)
    assert sum(file.stat().st_size for file in trace.glob("*.seep")) < 4e6
    (exact,) = processes_of(trace, python, "healthy", 300_000, flags=["--python-objects"])
    assert total(process, "allocations") == pytest.approx(
        10 * total(exact, "allocations"), rel=1e-3
    )


@pytest.mark.parametrize("shape", ["batches", "window", "threads", "forks"])
@pytest.mark.long
def test_totals_are_unbiased(python, trace, shape):  # noqa: F811
    exact = processes_of(trace, python, shape, 400_000, flags=["--python-objects"])
    runs = [processes_of(trace, python, shape, 400_000, seed) for seed in range(1, 13)]
    for figure in "allocations", "allocated_bytes", "live_bytes":
        truth = sum(total(process, figure) for process in exact)
        estimates = [sum(total(process, figure) for process in run) for run in runs]
        error = statistics.stdev(estimates) / len(estimates) ** 0.5
        assert statistics.mean(estimates) == pytest.approx(truth, abs=4 * error + 0.002 * truth)


def test_an_estimate_is_shown_as_one(trace):
    (process,) = processes_of(trace, sys.executable, "batches", 1_000_000)
    assert process["thinned"] and any(site.get("estimated") for site in hot_sites(process))
    assert "Loaded: about " in seep("report", trace).stdout

    (process,) = processes_of(trace, sys.executable, "window", 100_000, flags=["--python-objects"])
    assert "thinned" not in process and not any("estimated" in site for site in process["sites"])
    assert "about " not in seep("report", trace).stdout


def test_a_leak_that_is_plain_from_the_start_is_exact(trace):
    script = "kept = []\nfor number in range(400_000): kept.append(str(number))"
    leak = report(record(trace, sys.executable, "-c", script))["leaks"][0]
    assert leak["verdict"] == "growing" and "estimated" not in leak


def test_a_check_records_each_object(trace):
    seep("check", "-o", trace, "--", sys.executable, PROGRAM, "healthy", 300_000)
    assert "thinned" not in report(trace)["processes"][0]


@pytest.mark.long
def test_estimates_outlast_compacting(trace):
    (whole,) = processes_of(trace, sys.executable, "batches", 6_000_000)
    (kept,) = processes_of(trace, sys.executable, "batches", 6_000_000, flags=["--keep", "1MB"])
    assert list(trace.glob("*.seep-checkpoint"))
    assert total(kept, "allocations") == pytest.approx(total(whole, "allocations"), rel=1e-3)
    assert total(kept, "live_blocks") == pytest.approx(20_000, rel=0.4)


@pytest.mark.parametrize("count", [30_000, 1_000_000])
@pytest.mark.long
def test_code_that_is_made_at_run_time_keeps_its_counts(trace, count):
    (process,) = processes_of(trace, sys.executable, "compiled", count)
    (exact,) = processes_of(trace, sys.executable, "compiled", count, flags=["--python-objects"])
    assert total(process, "allocations") == pytest.approx(total(exact, "allocations"), rel=0.01)
    assert process["peak_resident_bytes"] < exact["peak_resident_bytes"] + 10e6


def test_an_import_has_few_sites_and_the_line_of_its_statement(python, trace, tmp_path):  # noqa: F811
    script = tmp_path / "imports.py"
    script.write_text("import os\nimport asyncio, decimal, email.message, unittest\nos._exit(0)\n")
    found = sites(report(record(trace, python, script), "--top", 0), domain="heap")
    imported = [
        site
        for site in found
        if any((frame["file"], frame["line"]) == (str(script), 2) for frame in site["stack"])
    ]
    assert sum(site["live_bytes"] for site in imported) > 2e6
    assert len(imported) < 3000


def test_a_leak_in_the_import_of_ones_own_module_has_its_line(trace, tmp_path):
    (tmp_path / "job.py").write_text(
        "kept = []\nfor n in range(300_000):\n    kept.append(str(n))\n"
    )
    record(trace, sys.executable, "-Bc", "import job", cwd=tmp_path)
    leak = report(trace)["leaks"][0]
    assert (leak["verdict"], leak["at"]["line"], leak["path"]) == ("growing", 3, "job.kept[…]")
    assert "estimated" not in leak


IN_IMPORT = """head = None
for number in range(600_000):
    name = str(number)
    if number % 2000 == 0:
        head = head, name
    if number % 1000 == 0:
        eval("number + 1")
"""


def test_a_loop_in_the_import_of_an_installed_module_is_recorded(trace, tmp_path):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "service.py").write_text(IN_IMPORT)
    record(trace, sys.executable, "-Bc", "import service", env={"PYTHONPATH": packages})
    done = seep("check", "--max-growth", "0", trace, status=1)
    assert "service.py:" in done.stdout


LOSES_FIRST = """import ctypes, time
malloc = ctypes.CDLL(None).malloc
for _ in range(300):
    malloc(1000), time.sleep(0.0005)
for number in range(3000):
    [str(each) for each in range(200)], time.sleep(0.0003)
"""


def test_blocks_that_a_first_phase_loses_are_looked_at(trace):
    done = seep("check", record(trace, sys.executable, "-c", LOSES_FIRST), status=1)
    assert "<string>:4" in done.stdout


KILLED = """import os, time
kept = []
def step(number):
    first, second = str(number), [number]
    third = {first: second}
    for part in "ab":
        name = part + first
        pair = name, [part], name + "."
    kept.append(bytes(100))
for number in range(COUNT):
    step(number)
    if number % (COUNT // 200) == 0:
        time.sleep(0.001)
os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("count", [4_000, 9_000, 60_000])
def test_a_killed_run_has_its_iterations(trace, count):
    record(trace, sys.executable, "-c", KILLED.replace("COUNT", str(count)), status=None)
    assert report(trace)["leaks"][0]["bytes_per_iteration"] == pytest.approx(141, rel=0.15)
