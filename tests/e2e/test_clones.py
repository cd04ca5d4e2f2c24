"""Snapshots of a plain run: from a clone, from the running process, and from a core file."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from attach_harness import wait_until
from harness import SEEP, execute, one_line, record, report, seep
from processes import preloading, started

ROUNDS = int(os.environ.get("CLONE_ROUNDS", 2))
THROUGH_A_SHELL = ("sh", "-c", '"$@"; exit', "sh")


@pytest.fixture
def keeper(build):
    return build("clones/keeper.cpp")


def root_of(leak):
    return leak["held_by"][-1]["root"] if leak.get("held_by") else None


def first_leak(trace):
    return report(trace)["leaks"][0]


def clones_of(trace):
    """The pids of the clones that run. Each has the environment of its program."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text() == "seep-snapshot\n":
                if f"={trace}\0".encode() in (folder / "environ").read_bytes():
                    pids.append(int(folder.name))
        except OSError:
            continue
    return pids


def has_snapshot(trace):
    return any(file.stat().st_size for file in trace.glob("*-holders"))


def watcher_of(pid):
    return int(Path(f"/proc/{pid}/environ").read_bytes().split(b"SEEP_WATCHER=")[1].split(b"\0")[0])


@pytest.mark.parametrize("parent", [(), THROUGH_A_SHELL], ids=["seep", "shell"])
def test_the_program_cannot_tell(build, trace, tmp_path, parent):
    program = (*parent, build("clones/wary.c"), tmp_path / "lock")
    with started(SEEP, "run", "-q", "-o", trace, "--", *program) as run:
        run.stdout.readline()
        seen = set()
        wait_until(
            lambda: seen.update(clones_of(trace)) or len(seen) >= 3 or run.poll() is not None
        )
        assert run.communicate("") == ("", "") and run.returncode == 0
    wait_until(lambda: not clones_of(trace))
    assert root_of(first_leak(trace)) == "kept"


@pytest.mark.parametrize("victim", ["watcher", "seep", "all"])
def test_no_clone_stays_whoever_is_killed(keeper, trace, victim):
    with started(SEEP, "run", "-q", "-o", trace, "--", keeper, "global", 0) as run:
        pid = int(run.stdout.readline())
        wait_until(lambda: clones_of(trace))
        os.kill(
            {"watcher": watcher_of(pid), "seep": run.pid, "all": -run.pid}[victim], signal.SIGKILL
        )
        wait_until(lambda: not clones_of(trace))
        assert run.communicate("")[1] == ""
        assert run.returncode == (0 if victim == "watcher" else -signal.SIGKILL)


def test_a_clone_is_read_after_its_program_has_been_killed(keeper, trace):
    with started(SEEP, "run", "-q", "-o", trace, "--", keeper, "global", 0) as run:
        pid, seen = int(run.stdout.readline()), set()
        wait_until(lambda: seen.update(clones_of(trace)) or len(seen) >= 4)
        os.kill(pid, signal.SIGKILL)
        assert run.wait(60) == 128 + signal.SIGKILL
    assert root_of(first_leak(trace)) == "replies"


def test_a_stopped_watcher_holds_nothing_up(keeper, trace):
    with started(SEEP, "run", "-q", "-o", trace, "--", keeper, "global", 0) as run:
        watcher = watcher_of(int(run.stdout.readline()))
        wait_until(lambda: clones_of(trace))
        os.kill(watcher, signal.SIGSTOP)
        wait_until(lambda: not clones_of(trace))
        os.kill(watcher, signal.SIGCONT)
        assert run.communicate("") == ("", "") and run.returncode == 0


@pytest.mark.parametrize("how, root", [("global", "replies"), ("static", "archive")])
def test_a_loop_of_50_ms(keeper, trace, how, root):
    for _ in range(ROUNDS):
        assert root_of(first_leak(record(trace, keeper, how, 0.05, flags=["--force"]))).startswith(
            root
        )


BRIEF = """import time
replies, end = [], time.monotonic() + 0.05
while time.monotonic() < end:
    replies.append(bytearray(1000)), time.sleep(0.0005)"""


def test_a_loop_of_50_ms_in_python(trace):
    for _ in range(ROUNDS):
        record(trace, sys.executable, "-c", BRIEF, flags=["--force"])
        assert first_leak(trace)["path"] == "__main__.replies[…]"


def test_a_variable_of_main_that_is_gone_at_the_exit(keeper, trace):
    leak = first_leak(record(trace, keeper, "local", 0.5))
    assert root_of(leak) == "a thread's stack" and not leak.get("lost_bytes")


@pytest.mark.parametrize("allocator", [(), ("--allocator", "jemalloc")], ids=["glibc", "jemalloc"])
@pytest.mark.long(but=1)
def test_a_sampled_run(keeper, trace, allocator):
    leak = first_leak(record(trace, keeper, "global", 1, flags=["--sample", "8KiB", *allocator]))
    assert root_of(leak) == "replies"
    assert "before the fork" not in seep("report", trace).stdout


def test_sampled_lost_bytes_are_an_estimate_of_all(keeper, trace):
    leak = first_leak(record(trace, keeper, "lost", 1, flags=["--sample", "8KiB"]))
    assert not root_of(leak) and leak["lost_bytes"] > leak["live_bytes"] / 3


PRELOADED = """import select, sys
replies = []
while not select.select([sys.stdin], [], [], 0.001)[0]:
    replies.append(bytearray(1000))"""


def test_a_preloaded_program_that_seep_watch_looks_after(trace):
    with started(sys.executable, "-c", PRELOADED, env=preloading(trace)) as program:
        with started(SEEP, "watch", trace) as watch:
            wait_until(lambda: has_snapshot(trace))
            program.communicate("")
            assert "__main__.replies" in watch.communicate()[0]


@pytest.mark.parametrize("why", ["locked", "filtered"])
def test_a_process_that_cannot_be_cloned_is_read_as_it_runs(keeper, trace, why):
    with started(SEEP, "run", "-q", "-o", trace, "--", keeper, "global", 1, why) as run:
        wait_until(lambda: run.poll() is not None or clones_of(trace))
        assert run.poll() == 0
    leak = first_leak(trace)
    assert root_of(leak) == "replies" and not leak.get("lost_bytes")


def test_its_lost_blocks_are_still_lost(keeper, trace):
    assert first_leak(record(trace, keeper, "lost", 1, "locked"))["lost_bytes"] > 0


@pytest.mark.parametrize("how", ["hidden", "wiped"])
def test_memory_that_a_clone_lacks_makes_nothing_lost(keeper, trace, how):
    leak = first_leak(record(trace, keeper, "global", 0.5, how))
    assert not leak.get("lost_bytes") and "could not read 4.10 kB" in leak["hint"]


def test_near_a_cgroups_limit_the_program_lives_and_has_its_holder(keeper, trace, small_cgroup):
    run = (SEEP, "run", "-q", "-o", trace, "--", keeper, "global", 2, "fills=44")
    execute("sh", "-c", 'echo $$ >"$0" && exec "$@"', small_cgroup, *run)
    assert "replies" in map(root_of, report(trace)["leaks"])


def test_a_core_file(keeper, trace, tmp_path):
    def allow_core():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    crash = (keeper, "global", 0.5, "crash")
    execute(
        *crash, env=preloading(trace), cwd=tmp_path, preexec_fn=allow_core, status=-signal.SIGABRT
    )
    core = next(tmp_path.glob("core*"), None) or pytest.skip(
        "cores do not go to the working folder"
    )
    assert not root_of(first_leak(trace))
    seep("snapshot", "--core", core, trace)
    assert root_of(first_leak(trace)) == "replies"

    one_line(seep("snapshot", "--core", keeper, trace, status=2), "no core file")
    one_line(
        seep("snapshot", "--core", core, record(tmp_path / "other", "true"), status=2),
        "does not have",
    )
    core.write_bytes(core.read_bytes()[:100_000])
    one_line(seep("snapshot", "--core", core, trace, status=2), "cut short")


TEARDOWN = """import time
def work():
    for _ in range(3000):
        replies.append(bytearray(1000)), time.sleep(0.0002)
def tear_down():
    leaving = [replies.pop() for _ in range(len(replies))]
    for reply in leaving[:1000]:
        notes.append(str(id(reply))), time.sleep(0.00002)
replies, notes = [], []
work(), tear_down()"""


def test_a_teardown_that_moves_the_blocks_is_not_their_holder(trace):
    leaks = report(record(trace, sys.executable, "-c", TEARDOWN))["leaks"]
    leak = max(leaks, key=lambda leak: leak["live_bytes"])
    assert leak["path"] == "__main__.replies[…]"


def test_a_sampled_python_has_the_variable_and_no_line_of_an_arena(trace):
    script = "import time\nrows = []\nfor _ in range(2000): rows.append(bytearray(5000)), time.sleep(3e-4)"
    leak = first_leak(record(trace, sys.executable, "-c", script, flags=["--sample", "16KiB"]))
    assert root_of(leak) == "__main__.rows"
    assert "<frozen" not in seep("report", trace).stdout.split("Judged")[0]


def test_a_sampled_buffer_that_realloc_grows(keeper, trace):
    leak = first_leak(record(trace, keeper, "buffer", 1, flags=["--sample", "4KiB"]))
    assert (leak["verdict"], root_of(leak)) == ("growing", "replies")
