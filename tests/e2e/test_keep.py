"""`--keep` and SEEP_KEEP. `make test-keep` runs these at full size."""

import collections
import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    SEEP,
    SHIM,
    execute,
    functions,
    growing,
    live_bytes,
    one_line,
    record,
    report,
    seep,
    sites,
)
from keep_harness import (
    FOREVER,
    LEAK_SIZE,
    MB,
    assert_has_every_call,
    checkpoints,
    children_of,
    completed,
    disk_bytes,
    kept,
    most_disk_until_end,
    preloaded,
    started,
    wait_until,
)

FULL = bool(os.environ.get("KEEP_FULL"))


@pytest.fixture
def server(build):
    return build("keep/server.c")


@pytest.fixture
def counts(tmp_path):
    return tmp_path / "counts"


@pytest.mark.long
def test_a_server_that_begins_to_leak_late_stays_within_its_bound(server, trace, counts):
    requests, bound = (40_000_000, 20 * MB) if FULL else (4_000_000, 10 * MB)
    with kept(trace, bound, server, requests, requests * 2 // 5, counts) as run:
        assert most_disk_until_end(run, trace) <= 1.5 * bound
    assert run.returncode == 128 + signal.SIGKILL
    result = assert_has_every_call(trace, counts)
    (leak,) = result["leaks"]
    assert growing(result) == growing(result, "remember") != []
    assert growing(result)[0]["live_bytes"] == pytest.approx(
        completed(counts)["remember"] * LEAK_SIZE, rel=0.02
    )
    assert leak["held_by"][-1]["root"] == "history"
    assert sum(file.stat().st_size for file in trace.iterdir()) <= bound  # no holes are left


@pytest.mark.skipif(not FULL, reason="make test-keep runs it")
def test_that_server_would_write_over_300_mb(server, trace, counts):
    record(trace, server, 40_000_000, FOREVER, counts, status=None, timeout=600)
    assert disk_bytes(trace) > 300 * MB


def totals(result):
    sums = collections.defaultdict(lambda: [0] * 4)
    for site in sites(result):
        name = next((name for name in functions(site) if name.startswith("site_")), None)
        for i, key in enumerate(("allocations", "allocated_bytes", "live_bytes", "live_blocks")):
            sums[name, site["domain"]][i] += site[key] * bool(name)
    return {key: figures for key, figures in sums.items() if key[0]}


def verdicts(result):
    return sorted((functions(finding)[0], finding["verdict"]) for finding in growing(result))


@pytest.mark.parametrize("seed", range(40 if FULL else 5))
@pytest.mark.long
def test_a_compacted_trace_says_what_a_whole_one_does(build, tmp_path, seed):
    program = build("keep/seeded.c")
    whole = report(record(tmp_path / "whole", program, seed))
    compacted = report(record(tmp_path / "compacted", program, seed, flags=["--keep", "4MB"]))
    assert checkpoints(tmp_path / "compacted") or list((tmp_path / "compacted").glob("*-pack"))
    assert compacted["gaps"] == []
    assert totals(compacted) == totals(whole)
    assert verdicts(compacted) == verdicts(whole)
    assert bool(verdicts(whole)) == bool(seed % 5)
    assert compacted["iterations"] == whole["iterations"]


# ---- Kills ----


def injecting(call, fault):
    """The start of a command under which this system call meets the fault."""
    return ["strace", "-f", "-o", os.devnull, "-e", f"trace={call}", "-e", f"inject={call}:{fault}"]


def is_busy(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "S"


def has_compacted_for(pid, seconds):
    """A compactor that only looks at the count is busy for microseconds."""
    end = time.monotonic() + seconds
    while is_busy(pid):
        if time.monotonic() > end:
            return True
    return False


@pytest.mark.parametrize("seed", range(200 if FULL else 8))
@pytest.mark.long(but=2)
def test_a_kill_at_any_moment_loses_no_completed_call(server, trace, counts, seed):
    dice = random.Random(seed)
    with kept(trace, "3MB", server, FOREVER, 0, counts, 2) as run:
        wait_until(lambda: counts.exists() and completed(counts).get("remember"))
        compactor, _, program, *_ = children_of(run.pid)
        time.sleep(dice.uniform(0, 0.8))
        if seed % 2:
            wait_until(lambda: has_compacted_for(compactor, dice.uniform(0.001, 0.03)))
        for pid in dice.choice([[program], [compactor, program], [program, compactor], [-run.pid]]):
            os.kill(pid, signal.SIGKILL)
        run.wait()
    assert_has_every_call(trace, counts, under_way=2)


@pytest.mark.parametrize(
    "call, when", [("fdatasync", 2), ("rename", 2), ("fsync", 2), ("fallocate", 2)]
)
@pytest.mark.long
def test_a_compactor_that_is_killed_at_any_step_is_replaced(server, trace, counts, call, when):
    inject = injecting(call, f"signal=KILL:when={when}")
    with preloaded(trace, "12MB", server, FOREVER, 0, counts) as program:
        with started(*inject, SEEP, "watch", trace) as strace:
            wait_until(lambda: checkpoints(trace))
            (watch,) = children_of(strace.pid)
            compactor, _watcher = children_of(watch)
            wait_until(lambda: ") Z " in Path(f"/proc/{compactor}/stat").read_text())
            program.send_signal(signal.SIGSTOP)
        assert_has_every_call(trace, counts, under_way=1)
        with started(SEEP, "watch", trace) as watch:
            time.sleep(0.3)
            program.send_signal(signal.SIGCONT)
            time.sleep(1)
            program.kill()
            assert watch.wait() == 0
    assert_has_every_call(trace, counts, under_way=1)
    assert not list(trace.glob("*-draft"))


@pytest.mark.long
def test_a_full_disk_leaves_a_trace_that_opens(server, trace, counts):
    """The disk is simulated: each of the compactor's writes fails, from its third on."""
    inject = injecting("pwrite64", "error=ENOSPC:when=3+")
    with preloaded(trace, "4MB", server, 4_000_000, 0, counts):
        assert "No space left on device" in execute(*inject, SEEP, "watch", trace).stderr
    result = report(trace)
    assert "compacting could not keep up" in result["gaps"][0]
    assert growing(result, "remember") and not list(trace.glob("*-draft"))


# ---- Who compacts ----


@pytest.mark.long
def test_two_watches_do_not_damage_one_trace(server, trace, counts):
    with preloaded(trace, "8MB", server, 3_000_000, 0, counts) as program:
        with started(SEEP, "watch", trace) as first, started(SEEP, "watch", trace) as second:
            assert most_disk_until_end(program, trace) <= 12 * MB
            assert (first.wait(), second.wait()) == (0, 0)
    assert growing(assert_has_every_call(trace, counts), "remember")


def test_with_nobody_compacting_recording_stops_at_the_bound(server, trace, counts):
    with preloaded(
        trace, "2MB", server, 500_000, FOREVER, counts, stderr=subprocess.PIPE
    ) as program:
        assert b"no `seep watch` compacts it" in program.stderr.read()
    assert completed(counts)["parse"] == 500_000 and disk_bytes(trace) <= 2.05 * MB
    assert "seep watch" in report(trace)["gaps"][0]
    seep("check", trace, status=2)


def test_programs_that_find_the_trace_full_are_counted(trace):
    loop = "for i in $(seq 100); do /bin/true; done"
    execute("sh", "-c", loop, env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace, "SEEP_KEEP": "1MB"})
    assert disk_bytes(trace) <= 1.05 * MB
    assert any("the trace was full" in gap for gap in report(trace)["gaps"])


@pytest.mark.long
def test_a_daemon_is_kept_after_seep_run_has_ended(server, trace, counts):
    record(
        trace,
        "sh",
        "-c",
        f"{server} 2500000 0 {counts} >/dev/null 2>&1 & sleep 0.1",
        flags=["--keep", "6MB"],
    )
    wait_until(lambda: completed(counts)["parse"] == 2_500_000)
    assert disk_bytes(trace) <= 9 * MB
    assert_has_every_call(trace, counts)


def test_a_bound_too_small_for_the_live_blocks_is_exceeded_with_a_warning(trace):
    script = """
import random, time
kept = []
for _ in range(60):
    kept += [bytes(random.randrange(1, 2000)) for _ in range(5000)]
    time.sleep(0.02)
import os; os._exit(0)
"""
    result = report(record(trace, "/usr/bin/python3", "-c", script, flags=["--keep", "1MB"]))
    assert any("over its bound of 1.00 MB" in warning for warning in result["warnings"])
    assert result["gaps"] or sum(site["live_blocks"] for site in sites(result)) >= 300_000


@pytest.mark.parametrize("size, words", [("10kB", "less than the least"), ("much", "much")])
def test_a_bound_that_cannot_be_kept_is_refused(trace, size, words):
    one_line(seep("run", "--keep", size, "-o", trace, "--", "true", status=125), "--keep", words)
    done = execute("true", env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace, "SEEP_KEEP": size})
    one_line(done, "SEEP_KEEP must be")


# ---- Reports ----


def test_reports_are_whole_while_the_trace_is_being_compacted(server, trace, counts):
    with kept(trace, "4MB", server, FOREVER, 0, counts):
        wait_until(lambda: checkpoints(trace))
        for _ in range(8):
            before = completed(counts)["open_session"]
            result = json.loads(execute(SEEP, "report", "--json", trace).stdout)
            (site,) = sites(result, "open_session")
            assert result["gaps"] == []
            assert before <= site["allocations"] <= completed(counts)["open_session"] + 1
            assert 9990 <= site["live_blocks"] <= 10_000


@pytest.fixture(scope="module")
def compacted(build, tmp_path_factory):
    """It leaks in its second half, and nearly all of it is compacted."""
    folder = tmp_path_factory.mktemp("compacted")
    command = build("keep/server.c"), 3_000_000, 1_500_000, folder / "counts"
    return record(folder / "trace", *command, flags=["--keep", "3MB"], status=None)


@pytest.mark.long
def test_a_moment_that_was_compacted_away_is_answered_with_the_nearest(compacted):
    end = sites(report(compacted), "remember")[0]["live_bytes"]
    result = report(compacted, "--at", "75%")
    assert sites(result, "remember")[0]["live_bytes"] == pytest.approx(end / 2, rel=0.4)
    assert any(
        re.search("--at .* compacted away; the nearest", text) for text in result["warnings"]
    )


def test_a_stretch_of_the_compacted_past_can_be_judged(compacted):
    seep("check", "--to", "30%", compacted)
    seep("check", "--from", "65%", "--to", "85%", compacted, status=1)
    assert growing(report(compacted, "--from", "99%"), "open_session") == []


def test_the_timeline_covers_the_compacted_past(compacted, tmp_path):
    massif = seep("export", "--format", "massif", compacted).stdout
    levels = [int(level) for level in re.findall(r"mem_heap_B=(\d+)", massif)]
    leaked = sites(report(compacted), "remember")[0]["live_bytes"]
    assert levels[len(levels) // 4] == pytest.approx(levels[-1] - leaked, rel=0.05)
    seep("report", "--html", tmp_path / "page.html", compacted)


@pytest.mark.parametrize("harm", ["removed", "cut", "flipped", "newer"])
def test_a_trace_without_its_checkpoint_never_looks_complete(compacted, trace, harm):
    execute("cp", "-r", compacted, trace)
    (checkpoint,) = checkpoints(trace)
    data = checkpoint.read_bytes()
    checkpoint.unlink()
    harmed = {
        "cut": data[:-100],
        "flipped": data[:200] + bytes([data[200] ^ 1]) + data[201:],
        "newer": data[:8] + b"\x63" + data[9:],
    }
    if harm in harmed:
        checkpoint.write_bytes(harmed[harm])
    assert ("newer seep" if harm == "newer" else "damaged") in report(trace)["gaps"][0]
    assert seep("check", "--to", "30%", trace, status=None).returncode != 0


@pytest.mark.long
def test_python_holders_come_from_a_compacted_trace(trace):
    script = """
import collections, time
kept, recent = [], collections.deque(maxlen=5000)
for request in range(2500):
    recent.extend(str(number) * 3 for number in range(200))
    kept.append(bytes(5000))
    time.sleep(0.001)
"""
    result = report(record(trace, "/usr/bin/python3", "-c", script, flags=["--keep", "4MB"]))
    assert checkpoints(trace) and result["gaps"] == []
    # A clone that compacting overtakes gives way to the running process, whose path is less sure.
    assert [leak["held_by"][-1]["root"] for leak in result["leaks"]] == ["__main__.kept"]


@pytest.mark.long
def test_lost_bytes_are_exact_in_a_compacted_trace(build, trace):
    flags = ["--keep", "2MB", "--holders"]
    result = report(record(trace, build("keep/families.c"), "marking-children", flags=flags))
    assert checkpoints(trace)
    assert result["processes"][0]["lost_bytes"] == pytest.approx(19 * 50_000, abs=50_000)


@pytest.mark.long
def test_a_sampled_trace_is_compacted_too(server, trace, counts):
    flags = ["--keep", "1MB", "--sample", "1KiB"]
    result = report(record(trace, server, 2_000_000, 0, counts, flags=flags, status=None))
    assert checkpoints(trace) and growing(result) == growing(result, "remember") != []
    assert live_bytes(result, "remember") == pytest.approx(20_000 * LEAK_SIZE, rel=0.1)


def compacted_scene(build, trace, scene):
    result = report(record(trace, build("keep/families.c"), scene, flags=["--keep", "2MB"]))
    assert checkpoints(trace) and result["gaps"] == []
    return result


def test_marks_of_ended_children_count_in_the_compacted_past(build, trace):
    (leak,) = growing(compacted_scene(build, trace, "marking-children"))
    assert leak["bytes_per_iteration"] == pytest.approx(5000, rel=0.15)


def test_what_a_fork_holds_through_a_compacted_block_is_not_called_lost(build, trace):
    leak = compacted_scene(build, trace, "inherited-table")["leaks"][0]
    assert leak["lost_bytes"] == 0 and leak["held_by"][-1]["root"] == "table"


def test_sums_in_the_exabytes_survive_a_compact(build, trace):
    (site,) = sites(compacted_scene(build, trace, "vast-mappings"), domain="mmap")
    assert site["allocated_bytes"] == 40_000 << 45


# ---- Cluster file systems ----


def test_a_flush_asks_for_no_file_status(server, trace, counts, tmp_path):
    """On NFS that would write back every dirty ring."""
    variables = "-E", f"LD_PRELOAD={SHIM}", "-E", f"SEEP_OUT={trace}"
    execute(
        "strace",
        "-y",
        "-o",
        tmp_path / "calls",
        *variables,
        server,
        300_000,
        0,
        counts,
        status=None,
    )
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if ".seep>" in line]
    assert sum(line.startswith("pwrite") for line in calls) > 100
    names = [line.split("(")[0] for line in calls]
    assert sum("stat" in name and name != "fstatfs" for name in names) <= 4
    assert names.count("fstatfs") < names.count("pwrite64") / 2


def test_a_file_system_without_locks_is_named(build, server, trace, counts):
    no_locks = build("keep/no_locks.c")
    execute(no_locks, SEEP, "run", "-q", "-o", trace, "--", server, 500_000, 0, counts, status=None)
    said = " ".join(seep("report", trace).stdout.split())
    assert "GROWING" in said and "file system has no locks" in said and "longer" not in said
    done = execute(
        no_locks, SEEP, "run", "--force", "--keep", "5MB", "-o", trace, "--", "true", status=125
    )
    one_line(done, "no locks")
