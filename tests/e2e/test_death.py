"""The report holds every completed call, however and whenever the process ends."""

import itertools
import json
import mmap
import random
import signal
import struct
import time

import pytest
from harness import SEEP, execute, functions, growing, live_bytes, record, report, seep, sites
from processes import preloading, started, warnings

SITES = ["by_malloc", "by_calloc", "by_realloc", "by_mmap"]
STATE_WORDS = 2 * len(SITES) + 4


def logged_states(log):
    for current, *words in struct.iter_unpack(f"{1 + 2 * STATE_WORDS}q", log.read_bytes()):
        yield words[current * STATE_WORDS :][:STATE_WORDS]


def outcomes(state):
    """A thread's live bytes and calls by site: before, during and after its call in flight."""
    *totals, old_site, old_size, new_site, new_size = state
    yield tuple(totals)
    # Another thread can map a part of a range whose release is not recorded yet.
    step = mmap.PAGESIZE if SITES[old_site] == "by_mmap" else old_size
    for _ in range(old_size and old_size // step):
        totals[old_site] -= step
        yield tuple(totals)
    totals[new_site] += new_size
    totals[len(SITES) + new_site] += new_size > 0
    yield tuple(totals)


@pytest.mark.long
def test_killed_at_random_moments_the_report_matches_the_log(build, tmp_path):
    program, moments, calls = build("logs_itself.c"), random.Random(1), []
    for run in range(100):
        trace, log = tmp_path / f"trace{run}", tmp_path / f"log{run}"
        with started(program, log, env=preloading(trace)) as process:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.04 * moments.random() ** 2)
        result = json.loads(execute(SEEP, "report", "--json", trace).stdout)
        found = [live_bytes(result, site) for site in SITES]
        found += [sum(each["allocations"] for each in sites(result, site)) for site in SITES]
        choices = itertools.product(*map(outcomes, logged_states(log)))
        assert found in [list(map(sum, zip(*choice, strict=True))) for choice in choices], run
        assert not warnings(result)
        calls.append(sum(found[len(SITES) :]))
    assert max(calls) > 20000, "no run lasted past its first rings"


def wait_for_iterations(trace, count):
    while not any(trace.glob("*.seep")) or report(trace)["iterations"] < count:
        time.sleep(0.3)


@pytest.mark.long
def test_shapes_killed_mid_loop_shows_its_growers(build, trace):
    with started(build("shapes.c"), 1500, "marks", env=preloading(trace)):
        time.sleep(1)
        wait_for_iterations(trace, 1100)
    result = report(trace)
    names = {name for finding in growing(result) for name in functions(finding)}
    assert len({name for name in names if name.startswith("grows_")}) == 5
    assert not any(name.startswith("bounded_") for name in names)


EXITS = ["exit", "_exit", "quick_exit", "exit_group"]
SIGNALS = {
    "abort": signal.SIGABRT,
    "segfault": signal.SIGSEGV,
    "raise=9": signal.SIGKILL,
    "raise=15": signal.SIGTERM,
}


@pytest.mark.parametrize("call", EXITS)
def test_an_exit_is_known_without_seep_run(build, trace, call):
    execute(build("steps.c"), "many=9000", "late", f"{call}=7", env=preloading(trace), status=7)
    result = report(trace)
    (process,) = result["processes"]
    assert (process["ended"], process["exit_status"]) == ("exit", 7)
    assert live_bytes(result, "leak_late") == 2000


@pytest.mark.parametrize("step", SIGNALS)
def test_a_signal_is_known_to_seep_run_and_to_a_traced_parent(build, tmp_path, step):
    steps, number = [build("steps.c"), "many=9000", "late", step], SIGNALS[step]
    record(tmp_path / "run", *steps, status=128 + number)
    execute(steps[0], "[", *steps[1:], "]", env=preloading(tmp_path / "child"))
    execute(*steps, env=preloading(tmp_path / "alone"), status=-number)
    for way in "run", "child", "alone":
        result = report(tmp_path / way)
        process = result["processes"][-1]
        ending = ("unknown", None) if way == "alone" else ("signal", number)
        assert (process["ended"], process.get("signal")) == ending
        assert live_bytes(result, "leak_late") == 2000
        assert not warnings(result)
    assert f"killed by {number.name}" in seep("report", tmp_path / "run").stdout
    assert "killed or crashed" in seep("report", tmp_path / "alone").stdout


def test_another_cgroups_lack_of_memory_is_not_blamed(build, trace, small_cgroup):
    script = """(echo 0 >"$0" && exec "$1" hog); kill -KILL $$"""
    record(trace, "sh", "-c", script, small_cgroup, build("steps.c"), status=137)
    shell = report(trace)["processes"][0]
    assert shell["signal"] and not shell.get("out_of_memory")


def test_the_oom_killer_is_named(build, trace, small_cgroup):
    script = 'echo $$ >"$0" && exec "$1" hog'
    record(trace, "sh", "-c", script, small_cgroup, build("steps.c"), status=137)
    result = report(trace)
    assert result["processes"][-1]["out_of_memory"]
    assert 48 << 20 < live_bytes(result, "leak_until_killed") < 72 << 20
    assert "out of memory" in seep("report", trace).stdout


def test_a_paused_process_is_reported_exactly(build, trace):
    steps = ["early", "many=9000", "pause", "late"]
    with started(build("steps.c"), *steps, env=preloading(trace)) as process:
        assert process.stdout.readline() == "waiting\n"
        result = report(trace)
        assert result["processes"][0]["ended"] == "running"
        assert sum(site["live_blocks"] for site in sites(result, "leak_many")) == 9000
        assert not warnings(result) and not sites(result, "leak_late")
        process.communicate("\n")
    assert live_bytes(report(trace), "leak_late") == 2000


def test_a_trace_is_read_while_threads_write_it(build, tmp_path, trace):
    with started(build("logs_itself.c"), tmp_path / "log", env=preloading(trace)) as process:
        process.stdout.readline()
        for _ in range(3):
            # It runs only as the reader starts, or the trace would outgrow the reader.
            with started(SEEP, "report", "--json", trace) as reader:
                time.sleep(0.1)
                process.send_signal(signal.SIGSTOP)
                result = json.loads(reader.communicate()[0])
            assert result["processes"][0]["ended"] == "running" and not warnings(result)
            assert sum(site["live_blocks"] for site in sites(result)) < 3100
            process.send_signal(signal.SIGCONT)


def test_the_command_outlives_a_killed_seep_run(build, trace):
    with started(SEEP, "run", "-o", trace, "--", build("steps.c"), "pause", "late") as process:
        assert process.stdout.readline() == "waiting\n"
        process.kill()
        assert process.communicate("\n")[0] == "ok\n"
    assert live_bytes(report(trace), "leak_late") == 2000
