"""When recording fails, the program runs on, one warning is printed, and the report says so."""

import collections
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import SEEP, SHIM, execute, live_bytes, one_line, report, seep, sites
from keep_harness import assert_has_every_call, checkpoints, disk_bytes
from processes import in_namespaces, needs_root, preloading, started, warnings

LONG = ["early", "many=300000", "late"]


@pytest.fixture
def steps(build):
    return build("steps.c")


def check_stopped(done, trace, *words):
    assert done.stdout.endswith("ok\n")
    one_line(done, "recording stopped")
    result = report(trace)
    assert live_bytes(result, "leak_early") == 1000 and not sites(result, "leak_late")
    assert result["processes"][0]["lost_events"] > 0
    (warning,) = warnings(result)
    assert all(word in warning for word in ("recording stopped", "missing", *words))
    assert "INCOMPLETE" in seep("report", trace).stdout


def on_small_disk(folder, size, *command, preload=f"LD_PRELOAD={SHIM}"):
    """Runs a command that traces to a small file system, and copies out what it wrote."""
    script = """disk=$1/disk; mkdir "$disk"; mount -t tmpfs -o "size=$2" small "$disk"; shift 2
        SEEP_OUT=$disk env "$@"; cp -r "$disk" "$disk/../trace" """
    return execute(*in_namespaces("-m", script, folder, size, preload, *command))


def test_a_small_disk_keeps_room_for_the_program(steps, tmp_path, trace):
    script = '"$@" && env -u LD_PRELOAD head -c 600000 /dev/zero >"$SEEP_OUT/log"'
    done = on_small_disk(tmp_path, "1m", "sh", "-c", script, "sh", steps, *LONG)
    one_line(done, "recording stopped", "left to the program")
    assert (trace / "log").stat().st_size == 600000
    result = report(trace)
    assert live_bytes(result, "leak_early") == 1000 and not sites(result, "leak_late")
    assert [gap for gap in result["gaps"] if "left to the program" in gap]


def test_many_traces_together_leave_room_too(steps, tmp_path, trace):
    script = """for i in $(seq 16); do SEEP_OUT=$SEEP_OUT/$i LD_PRELOAD=$0 "$@"; done
        head -c 450000 /dev/zero >"$SEEP_OUT/log" """
    on_small_disk(tmp_path, "4m", "sh", "-c", script, SHIM, steps, *LONG, preload="LD_PRELOAD=")


def test_a_disk_that_something_else_fills(steps, tmp_path, trace):
    script = """mkfifo "$0"; "$@" <"$0" | { exec 3>"$0"; read -r _
        env -u LD_PRELOAD cat /dev/zero >"$SEEP_OUT/log" 2>&- ; echo >&3; cat; }"""
    command = ["sh", "-c", script, tmp_path / "input", steps, "early", "pause", *LONG[1:]]
    done = on_small_disk(tmp_path, "4m", *command)
    assert done.stdout == "ok\n"
    assert live_bytes(report(trace), "leak_early") == 1000 and report(trace)["gaps"]


def test_a_whole_job_on_a_full_disk_warns_once(steps, tmp_path, trace):
    script = f"for i in $(seq 20); do {steps} late; done"
    done = on_small_disk(tmp_path, "256k", "sh", "-c", script)
    assert done.stdout == "ok\n" * 20
    one_line(done, "left to the program")
    assert 0 < len(warnings(report(trace))) < 15
    assert "INCOMPLETE" in seep("report", trace).stdout


def test_a_plain_run_folds_its_trace_to_fit_the_disk(build, tmp_path, trace):
    server = [build("keep/server.c"), 1000000, 0, tmp_path / "counts"]
    run = ["sh", "-c", '"$@"; true', "sh", SEEP, "run", "-q", "--", *server]
    on_small_disk(tmp_path, "48m", *run, preload="LD_PRELOAD=")
    assert checkpoints(trace) and disk_bytes(trace) < 8 << 20
    assert_has_every_call(trace, tmp_path / "counts")


def test_a_trace_in_memory_takes_a_share_of_the_programs_limit(
    build, tmp_path, trace, small_cgroup
):
    server = [build("keep/server.c"), 1000000, 10**9, tmp_path / "counts"]
    command = ["sh", "-c", '(echo 0 >"$0" && exec "$@"); true', small_cgroup, *server]
    assert "tmpfs" in on_small_disk(tmp_path, "1g", *command).stderr
    assert disk_bytes(trace) < 5 << 20
    assert [gap for gap in report(trace)["gaps"] if "tmpfs" in gap]


@pytest.mark.parametrize("limit", [0, 250000])
def test_file_size_limit(steps, trace, limit):
    done = execute(steps, "early", f"file-size={limit}", *LONG[1:], env=preloading(trace))
    check_stopped(done, trace, "file-size limit")


def test_a_file_size_limit_from_the_start(steps, trace):
    done = execute(
        "prlimit", "--fsize=100", "env", f"LD_PRELOAD={SHIM}", f"SEEP_OUT={trace}", steps, *LONG
    )
    assert done.stdout == "ok\n"
    one_line(done, "not recording", "too large")
    one_line(seep("report", trace, status=2), "could not write")


def test_size_cap(steps, trace):
    done = seep("run", "-q", "--max-size", "300kB", "-o", trace, "--", steps, *LONG)
    check_stopped(done, trace, "size cap")
    assert sum(file.stat().st_size for file in trace.glob("*.seep")) <= 300100


def test_the_size_cap_is_for_all_processes(steps, trace):
    workers = ["[", "many=300000", "]"] * 4
    done = execute(steps, *workers, env=preloading(trace, SEEP_MAX_SIZE="1MB"))
    one_line(done, "size cap")
    assert sum(file.stat().st_size for file in trace.iterdir()) <= 1e6 + 5 * 4096


@pytest.mark.parametrize("then", [["late"], LONG, ["close", *LONG], ["[", "late", "]"] * 3])
def test_deleted_folder(steps, trace, then):
    with started(steps, "pause", *then, env=preloading(trace)) as process:
        process.stdout.readline()
        shutil.rmtree(trace)
        output, errors = process.communicate("\n")
    assert (process.returncode, output) == (0, "ok\n")
    assert errors.count("\n") == 1 and "folder is gone" in errors


def test_a_renamed_folder_loses_nothing(steps, tmp_path, trace):
    with started(steps, "pause", *LONG, env=preloading(trace)) as process:
        process.stdout.readline()
        trace.rename(tmp_path / "moved")
        assert process.communicate("\n") == ("ok\n", "")
    assert live_bytes(report(tmp_path / "moved"), "leak_late") == 2000


def test_no_free_descriptors(steps, tmp_path, trace):
    done = execute(steps, "use-up-descriptors", *LONG, env=preloading(tmp_path / "held"))
    assert done.stderr == "" and live_bytes(report(tmp_path / "held"), "leak_late") == 2000
    done = execute(steps, "early", "close", "use-up-descriptors", *LONG[1:], env=preloading(trace))
    check_stopped(done, trace, "Too many open files")


@needs_root
def test_dropped_privileges_and_then_closed_descriptors(steps, trace):
    done = execute(steps, "early", "nobody", "close", *LONG[1:], env=preloading(trace))
    check_stopped(done, trace, "Permission denied")


@needs_root
def test_workers_forked_after_dropping_privileges(steps, trace):
    trace.mkdir()  # the user's own folder, which seep does not open to others
    workers = ["nobody", *["[", "late", "]"] * 3, "early"]
    one_line(execute(steps, *workers, env=preloading(trace)), "not recording", "Permission denied")
    result = report(trace)
    assert live_bytes(result, "leak_early") == 1000
    assert "3 forked workers could not write" in warnings(result)[0]

    with tempfile.TemporaryDirectory() as open_to_all:
        os.chmod(open_to_all, 0o1777)
        assert execute(steps, *workers, env=preloading(open_to_all)).stderr == ""
        assert live_bytes(report(open_to_all), "leak_late") == 6000


def test_a_warning_to_a_closed_pipe_is_no_sigpipe(steps, trace):
    with started(steps, "pause", "file-size=0", *LONG, env=preloading(trace)) as process:
        process.stderr.close()
        process.stdin.close()
        assert process.stdout.read() == "waiting\nok\n" and process.wait() == 0


@needs_root
def test_a_folder_under_one_that_cannot_be_written(steps):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        copies = [shutil.copy(file, folder) for file in (steps, SHIM)]
        variables = {"LD_PRELOAD": copies[1], "SEEP_OUT": f"{folder}/deeper/trace"}
        done = execute(copies[0], "early", env=variables, user=65534)
    one_line(done, "not recording", "Permission denied")


@pytest.mark.long
def test_a_cut_trace_says_what_is_not_known(build, trace):
    command = [build("gate/scenes.cpp"), "expiring_keys", "healthy", 1]
    done = seep("run", "--max-size", "400kB", "-o", trace, "--", *command)
    text = seep("report", trace).stdout
    assert "seep: inconclusive: the trace is incomplete" in done.stderr
    assert "recorded for its first" in text and "othing grows" not in done.stderr + text
    assert report(trace)["gaps"] == warnings(report(trace))


def test_a_folder_that_cannot_be_made(steps):
    done = execute(steps, *LONG, env=preloading("/dev/null/trace"))
    assert done.stdout == "ok\n"
    one_line(done, "not recording", "Not a directory")


ERRORS = {"mmap": "ENOMEM", "madvise": "ENOMEM", "openat": "EMFILE", "pwrite64": "ENOSPC"}
# The program's own, and those that cannot fail.
SPARED = set("brk write getrandom exit_group getpid getppid gettid geteuid clock_gettime".split())


def under_strace(trace, log, command, *flags):
    variables = [f"-E{name}={value}" for name, value in preloading(trace).items()]
    return execute("strace", "-qq", "-o", log, *flags, *variables, *command, status=None)


def calls_of_the_shim(log):
    """(name, n) for the nth call of each name, from where the shim starts."""
    counts, started = collections.Counter(), False
    for line in Path(log).read_text().splitlines():
        name = re.match(r"\w*", line)[0]
        counts[name] += 1
        started |= "MADV_WIPEONFORK" in line
        is_own = name in SPARED or "RLIMIT_CORE" in line or name == "wait4"
        if started and name and not is_own:
            yield name, counts[name]


@pytest.mark.parametrize("lasting", ["", "+"], ids=["once", "from_then_on"])
@pytest.mark.long(but=1)
def test_each_system_call_of_the_shim_fails_in_turn(steps, tmp_path, lasting):
    command, log = [steps, "early", "many=6000", "late"], tmp_path / "log"
    if under_strace(tmp_path / "plain", log, command).returncode:
        pytest.skip("needs ptrace")
    calls = list(calls_of_the_shim(log))
    assert {"mmap", "openat", "pwrite64"} <= {name for name, _ in calls}
    warned = 0
    for name, number in calls:
        trace = tmp_path / f"{name}-{number}"
        fault = f"inject={name}:error={ERRORS.get(name, 'EIO')}:when={number}{lasting}"
        done = under_strace(trace, log, command, "-e", fault)
        if re.search("RLIMIT_CORE.*INJECTED", log.read_text()):
            continue
        assert (done.returncode, done.stdout) == (0, "ok\n"), fault
        assert done.stderr.count("\n") <= 1, fault
        warned += bool(done.stderr)
        reading = execute(SEEP, "report", "--json", trace, status=None)
        if reading.returncode:
            assert reading.returncode == 2, fault
            one_line(reading)
        elif not warnings(result := json.loads(reading.stdout)):
            assert (done.stderr, live_bytes(result, "leak_late")) == ("", 2000), fault
            assert sum(site["live_blocks"] for site in sites(result, "leak_many")) == 6000, fault
    assert warned > 10
