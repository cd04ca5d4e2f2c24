"""One run, with no flags and no marks, gives the leak, its line, its rate and its holder."""

import json
import shutil
import sys

import pytest
from harness import PROGRAMS, ROOT, SEEP, execute, growing, line_of, one_line, record, report, seep


def leaks(result):
    return [leak for leak in result["leaks"] if leak["verdict"] == "growing"]


@pytest.fixture(scope="module")
def routes(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("routes"), build("answers/wrappers.c"))


@pytest.mark.parametrize("flags", [(), ("-gsplit-dwarf",)], ids=["whole", "split"])
@pytest.mark.long(but=1)
def test_two_causes_are_two_leaks(build, trace, flags):
    result = report(record(trace, build("answers/sessions.cpp", *flags)), "--top", 0)
    sessions, audit = leaks(result)
    assert len(sessions["findings"]) > 1
    assert sessions["at"]["line"] == line_of("answers/sessions.cpp", "cart.push_back")
    root = sessions["held_by"][-1]
    assert (root["root"], root["variable"]) == ("app::registry", "app::registry.open")
    assert "unordered_map" in root["type"]
    assert audit["at"]["line"] == line_of("answers/sessions.cpp", "malloc(200)")
    assert audit["bytes_per_iteration"] == pytest.approx(200, rel=0.02)
    assert result["loop"]["inferred"]
    assert result["loop"]["iterations"] == pytest.approx(10_000, abs=1)
    indexes = sorted(index for leak in result["leaks"] for index in leak["findings"])
    assert indexes == list(range(len(result["findings"])))
    assert "Iterations are inferred" in seep("report", trace).stdout


def test_a_wrapper_passes_the_blame_on(routes):
    result = report(routes)
    (leak,) = leaks(result)
    assert leak["at"]["line"] == line_of("answers/wrappers.c", "text_new(300)")
    assert growing(result, "text_new")


def test_skip_names_another_wrapper(routes):
    (leak,) = leaks(report(routes, "--skip", " remember_route "))
    assert leak["at"]["function"] == "main"
    one_line(seep("report", "--skip", "", routes, status=2), "--skip")


def test_sites_bounds_the_json_apart_from_top(routes):
    (process,) = report(routes, "--top", 0, "--sites", 2)["processes"]
    assert len(process["sites"]) == 2 and process["sites_omitted"] > 0


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
@pytest.mark.long
def test_rusts_library_is_not_the_users(trace, tmp_path):
    execute("rustc", "-O", "-g", PROGRAMS / "answers/metrics.rs", "-o", tmp_path / "metrics")
    line = leaks(report(record(trace, tmp_path / "metrics")))[0]["at"]
    assert line["line"] == line_of("answers/metrics.rs", "by_path.entry")
    assert "metrics::" in line["function"]


def test_light_takes_no_snapshots(build, trace):
    (leak,) = leaks(report(record(trace, build("answers/wrappers.c"), flags=["--light"])))
    assert not leak["held_by"] and not list(trace.glob("*-holders"))
    assert leak["bytes_per_iteration"] == pytest.approx(300, rel=0.02)


def test_snapshots_change_no_call_and_touch_no_page(build, trace):
    program = build("answers/blocked.c")
    alone = execute(program).stdout
    assert seep("run", "-q", "-o", trace, "--", program).stdout == alone
    assert "not resident" in alone
    assert leaks(report(trace))[0]["held_by"][-1]["root"] == "kept"


def test_a_forbidden_snapshot_costs_one_line_and_no_pass(build, trace):
    forbid = (build("holders/forbid.c"), SEEP)
    done = execute(*forbid, "run", "-q", "-o", trace, "--", build("answers/wrappers.c"))
    assert not done.stderr
    assert seep("report", trace).stdout.count("CAP_SYS_PTRACE") == 1
    assert not report(trace)["warnings"]
    seep("check", "--max-growth", "1GB/s", trace)


def test_a_debugged_program_is_left_alone(build, trace):
    run = (SEEP, "run", "-q", "-o", trace, "--", build("answers/wrappers.c"))
    execute("strace", "-f", "-e", "trace=none", "-o", "/dev/null", *run)
    assert "debugger" in leaks(report(trace))[0]["hint"]


SMALL_OBJECTS = """
import time
names = []
for number in range(300):
    names += [f"name {number} {i:40}" for i in range(400)]
    time.sleep(0.004)
"""


def test_budgets_and_baselines_count_small_objects_as_the_report_does(trace, tmp_path):
    (tmp_path / "names.py").write_text(SMALL_OBJECTS)
    leak = leaks(report(record(trace, sys.executable, tmp_path / "names.py")))[0]
    assert (leak["domain"], leak["at"]["line"]) == ("heap", 5)
    assert leak["held_by"][-1]["root"] == "__main__.names"
    seep("check", "--max-peak", "mmap=8MB", trace)
    (tmp_path / "baseline").write_text("seep baseline 1\n")
    for flags in (
        ["--max-peak", "heap=8MB"],
        ["--max-growth", f"heap={leak['bytes_per_second'] / 4:.0f}/s"],
        ["--baseline", tmp_path / "baseline"],
    ):
        said = seep("check", *flags, trace, status=1).stdout
        assert "names.py:5" in said and "arenas" not in said


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--fixed"], 0)])
@pytest.mark.long(but=1)
def test_the_example_job_against_a_budget(trace, flags, status):
    job = (sys.executable, ROOT / "examples/job.py", *flags)
    seep("check", "--max-growth", "10kB/s", "-o", trace, "--", *job, status=status)


def test_nothing_is_said_per_iteration_without_a_loop_to_count(build, trace):
    done = seep("report", "--json", record(trace, build("answers/uneven.c")))
    result = json.loads(done.stdout)
    assert leaks(result)[0]["bytes_per_iteration"] is None and result["loop"] is None
