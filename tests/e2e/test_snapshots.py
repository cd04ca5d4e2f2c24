"""Taking snapshots must not harm the program, whatever it is doing and whatever befalls seep."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import SEEP, SHIM, execute, growing, one_line, report, seep

PATIENCE = 60


@contextlib.contextmanager
def running(*command, env=None):
    """Yields the started process and the pid of restless.c, which must then end well."""
    with subprocess.Popen(
        [str(part) for part in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        start_new_session=True,
    ) as process:
        try:
            yield process, int(process.stdout.readline().split()[1])
            process.stdin.close()
            assert process.wait(PATIENCE) == 0
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def preloaded(build, trace):
    env = {"LD_PRELOAD": str(SHIM), "SEEP_OUT": str(trace), "SEEP_HOLDERS": "1"}
    return lambda mode: running(build("holders/restless.c"), mode, env=env)


def status_of(pid, field):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None  # it has ended
    return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def snapshot_count(trace):
    return sum(file.read_bytes().count(b"seephld\n") for file in trace.glob("*-holders"))


def snapshot(trace, **options):
    return execute(SEEP, "snapshot", trace, timeout=PATIENCE, **options)


def take_snapshots(trace, least_taken, least_tries, excuse):
    """Tries until so many are taken. Any try may fail with the one excuse."""
    deadline, taken, tries = time.monotonic() + PATIENCE, 0, 0
    while taken < least_taken or tries < least_tries:
        done = snapshot(trace, status=None)
        assert done.returncode == 0 or excuse in done.stderr
        assert time.monotonic() < deadline, f"{taken} snapshots in {tries} tries"
        taken, tries = taken + (done.returncode == 0), tries + 1


@pytest.mark.parametrize("mode", ["block", "unmap", "fork", "threads", "signals"])
def test_the_program_does_not_notice(preloaded, trace, mode):
    with preloaded(mode):
        for _ in range(5):
            assert snapshot(trace).stdout.startswith("Took")


def test_a_program_that_keeps_calling_exec(preloaded, trace):
    with preloaded("exec"):
        take_snapshots(trace, 3, 20, "no snapshot was taken")


def test_a_thread_that_cannot_stop_does_not_hang_the_others(preloaded, trace):
    with preloaded("vfork") as (_, pid):
        tasks = Path(f"/proc/{pid}/task")
        wait_until(lambda: any(status_of(task.name, "State") == "D" for task in tasks.iterdir()))
        one_line(snapshot(trace, status=2), "stuck in the kernel")


def test_a_stopped_program_stays_stopped(preloaded, trace):
    with preloaded("large") as (process, pid):
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_of(pid, "State") == "T")
        snapshot(trace)
        wait_until(lambda: status_of(pid, "State") == "T")
        process.send_signal(signal.SIGCONT)


def test_a_block_in_mid_realloc_still_holds(preloaded, trace):
    with preloaded("realloc"):
        for _ in range(10):
            take_snapshots(trace, 1, 1, "realloc")
            assert report(trace)["processes"][0]["lost_bytes"] == 0


def under_seep(build, trace, mode):
    program = build("holders/restless.c")
    return running(SEEP, "run", "-q", "--holders", "-o", trace, "--", program, mode)


def test_blocks_freed_just_after_a_snapshot_are_not_lost(build, trace):
    with under_seep(build, trace, "churn"):
        wait_until(lambda: snapshot_count(trace) >= 4)
    assert report(trace)["processes"][0]["lost_bytes"] == 0


def test_a_blocked_write_is_not_cut_short(build, trace):
    with under_seep(build, trace, "write"):
        time.sleep(0.7)  # several snapshots fall due
    assert snapshot_count(trace) >= 1


def catch_snapshot(trace, pid):
    """Returns a `seep snapshot` that is itself stopped, while it has the process stopped."""
    for _ in range(100):
        taker = subprocess.Popen([SEEP, "snapshot", trace], stdout=subprocess.DEVNULL)
        while taker.poll() is None and status_of(pid, "State") != "t":
            time.sleep(0.001)
        taker.send_signal(signal.SIGSTOP)
        if taker.poll() is None:
            os.waitid(os.P_PID, taker.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if status_of(pid, "State") == "t":
                return taker
            taker.send_signal(signal.SIGCONT)
        taker.wait()
    raise AssertionError("no snapshot was caught under way")


def test_the_program_goes_on_if_seep_is_killed(preloaded, trace):
    with preloaded("large") as (_, pid):
        taker = catch_snapshot(trace, pid)
        taker.kill()
        taker.wait()


def test_a_program_does_not_wait_for_a_dead_seep(build, trace):
    """seep is stopped, so the program waits at its eighth mark until seep is killed."""
    script = 'kill -STOP $PPID; echo started; "$0" 10; echo "ended with $?"'
    command = [SEEP, "run", "-q", "--holders", "-o", trace, "--", "sh", "-c", script]
    with subprocess.Popen([*command, build("holders.c")], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"started\n"
        time.sleep(0.2)
        run.kill()
        assert run.communicate(timeout=25)[0] == b"ended with 0\n"


def test_a_program_killed_in_mid_snapshot_leaves_no_false_loss(preloaded, trace):
    with pytest.raises(AssertionError, match="-9"), preloaded("large") as (process, pid):
        taker = catch_snapshot(trace, pid)
        process.kill()
        taker.send_signal(signal.SIGCONT)
        status = taker.wait(PATIENCE)
    assert status in (0, 2)
    assert report(trace)["processes"][0].get("lost_bytes", 0) == 0


def assert_recorded_without_holders(done, trace, *words):
    one_line(done, *words)
    result = report(trace)
    assert growing(result, "read_frame") and "held_by" not in result["findings"][0]
    assert [warning for warning in result["warnings"] if words[0] in warning]
    seep("check", "--max-lost", "1GB", trace, status=2)


def test_where_tracing_is_forbidden(build, trace):
    run = (SEEP, "run", "-q", "--holders", "-o", trace, "--", build("holders.c"), 20)
    done = execute(build("holders/forbid.c"), *run)
    assert_recorded_without_holders(done, trace, "ptrace is forbidden", "CAP_SYS_PTRACE")


def test_with_a_debugger_attached(build, trace):
    run = (SEEP, "run", "-q", "--holders", "-o", trace, "--", build("holders.c"), 20)
    done = execute("strace", "-f", "-e", "trace=none", "-o", "/dev/null", *run)
    assert_recorded_without_holders(done, trace, "debugger", "detach")


def test_a_sampled_child_has_holders_but_no_sum_of_losses(build, trace):
    command = ("env", "SEEP_SAMPLE=4KiB", build("holders.c"), 20)
    done = seep("run", "-q", "--holders", "-o", trace, "--", *command, timeout=25)
    assert not done.stderr and snapshot_count(trace)
    seep("check", "--max-lost", "1GB", trace, status=2)


def test_snapshot_needs_a_running_program(trace, tmp_path):
    seep("run", "-q", "--holders", "-o", trace, "--", "true")
    one_line(snapshot(trace, status=2), "running")
    one_line(snapshot(tmp_path / "nowhere", status=2), "nowhere")
