"""The service of docs/production.md under systemd, and cgroups that run out of memory."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from attach_harness import attached, let_go
from guest import PROGRAMS, await_leak, await_no_holders, eventually, in_guest, report_so_far
from harness import ROOT, SEEP, SHIM, execute, report, seep

pytestmark = in_guest
RECIPE = (ROOT / "examples/production/server.service").read_text()
UNIT = Path("/run/systemd/system/server.service")
TRACE = Path("/var/lib/server/trace")
ONLY_THE_USUAL_CALLS = "SystemCallFilter=\nSystemCallFilter=@system-service"


def state(name, unit="server"):
    return execute("systemctl", "show", "--value", "-p", name, unit).stdout.strip()


@pytest.fixture
def start():
    """start(program, *settings) runs the recipe as it is, followed by the settings."""
    os.makedirs("/usr/lib/seep", exist_ok=True)
    shutil.copy(SEEP, "/usr/bin"), shutil.copy(SHIM, "/usr/lib/seep")

    def start_service(program, *settings):
        shutil.copy(PROGRAMS / program, "/usr/local/bin/server")
        UNIT.write_text("\n".join([RECIPE, "[Service]", *settings, ""]))
        execute("systemctl", "daemon-reload")
        execute("systemctl", "start", "server")

    yield start_service
    execute("systemctl", "stop", "server")
    print(execute("journalctl", "-n", 20, "-u", "server").stdout)
    shutil.rmtree(TRACE.resolve(), ignore_errors=True)
    execute("systemctl", "reset-failed")


def server_pid():
    pids = Path("/sys/fs/cgroup/system.slice/server.service/cgroup.procs").read_text().split()
    for pid in pids:
        if os.path.realpath(f"/proc/{pid}/exe") == "/usr/local/bin/server":
            return int(pid)
    return None


def assert_stops_cleanly():
    assert re.search(r"^Seccomp:\t2", Path(f"/proc/{server_pid()}/status").read_text(), re.M)
    execute("systemctl", "stop", "server")
    assert (state("Result"), state("NRestarts")) == ("success", "0")


def test_the_recipe_finds_the_holder_and_outlives_a_restart(start):
    start("server")
    assert not await_leak(TRACE, "journal")["gaps"]
    execute("systemctl", "restart", "server")
    eventually(lambda: len(report_so_far(TRACE)["processes"]) == 2)
    assert_stops_cleanly()
    assert [image["signal"] for image in report(TRACE)["processes"]] == [signal.SIGTERM] * 2


def test_without_ptrace_it_finds_the_line_and_says_why_no_holder(start):
    start("server", ONLY_THE_USUAL_CALLS)
    await_no_holders(TRACE)
    assert_stops_cleanly()


@pytest.mark.parametrize(
    "environment",
    ["", "LD_PRELOAD=/usr/lib/seep/libseep.so SEEP_START=later"],
    ids=["plain", "later"],
)
def test_attach_to_a_hardened_service(start, tmp_path, environment):
    bare = "ExecStart=\nExecStart=/usr/local/bin/server\nSuccessExitStatus="
    start("server", ONLY_THE_USUAL_CALLS, bare, f"Environment={environment}")
    with attached(tmp_path, eventually(server_pid)) as recorder:
        await_leak(tmp_path, "journal")
        let_go(recorder)
    assert_stops_cleanly()


def assert_was_killed(for_memory):
    eventually(lambda: state("ActiveState") == "failed")
    assert state("ExecMainStatus") == str(128 + signal.SIGKILL)
    assert ("out of memory" in seep("report", TRACE).stdout) == for_memory


def test_the_oom_killer_of_its_cgroup(start):
    start("hog", "MemoryMax=200M", "Restart=no")
    assert_was_killed(for_memory=True)
    await_leak(TRACE)


def test_a_python_job_that_is_killed_in_one_burst_has_its_holder(start):
    job = f"/usr/bin/python3 {ROOT}/tests/programs/runs_out.py burst"
    command = f"ExecStart=\nExecStart=/usr/bin/seep run -q -o {TRACE} -- {job}"
    start("server", command, "MemoryMax=300M", "Restart=no")
    assert_was_killed(for_memory=True)
    found = report(TRACE)["out_of_memory"]
    assert found["limit_bytes"] == 300 << 20
    assert found["holders"][0]["path"] == "load_all.<locals>.parts[…]"


def test_a_plain_kill_while_another_cgroup_runs_out(start):
    start("server", "Restart=no")
    await_leak(TRACE)
    execute("systemd-run", "--unit=hog", "-p", "MemoryMax=30M", PROGRAMS / "hog")
    eventually(lambda: state("Result", "hog") == "oom-kill")
    os.kill(server_pid(), signal.SIGKILL)
    assert_was_killed(for_memory=False)


def test_a_program_that_fills_its_cgroup_and_rewrites_it_lives_and_has_its_holder(start):
    start("rewriter", "MemoryMax=200M", "OOMPolicy=kill", "Restart=no")
    await_leak(TRACE, "journal")
    events = Path("/sys/fs/cgroup/system.slice/server.service/memory.events").read_text()
    assert "\noom_kill 0\n" in events
    assert_stops_cleanly()
