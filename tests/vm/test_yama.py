"""Yama at 1, where a process may name its ptracer, and at 2, where only root may trace."""

import contextlib
import os
import sys
from pathlib import Path

import pytest
from attach_harness import LATER, attach, let_go, ready
from guest import PROGRAMS, await_leak, await_no_holders, in_guest
from harness import BUILD, ROOT, SEEP, execute, one_line
from processes import started

pytestmark = in_guest
SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
AS_USER = {"user": 65534, "group": 65534}
at_1 = pytest.mark.parametrize("scope", [1], indirect=True)


@pytest.fixture(autouse=True, params=[1, 2])
def scope(request):
    SCOPE.write_text(str(request.param))
    yield request.param
    SCOPE.write_text("0")


@pytest.fixture
def trace():
    return Path(execute("mktemp", "-d", **AS_USER).stdout.strip()) / "trace"


@contextlib.contextmanager
def attached_by(who, trace, pid):
    with started(SEEP, "attach", "--alone", "--force", "-o", trace, pid, **who) as recorder:
        line = recorder.stderr.readline()
        assert "recording pid" in line, line
        yield
        let_go(recorder)


def await_what_a_user_gets(scope, trace, variable):
    if scope == 1:
        await_leak(trace, variable)
    else:
        await_no_holders(trace)


def test_run(scope, trace):
    with ready(SEEP, "run", "-o", trace, "--", PROGRAMS / "server", **AS_USER):
        await_what_a_user_gets(scope, trace, "journal")


def test_attach_needs_root(scope, trace):
    with ready(PROGRAMS / "server", **AS_USER) as server:
        refusal = attach(trace, server.pid, "1s", status=2, **AS_USER)
        one_line(refusal, f"ptrace_scope={scope}", "sudo")
        with attached_by({}, trace, server.pid):
            await_leak(trace, "journal")


def test_a_waiting_shim_does_not(scope, trace):
    with ready(PROGRAMS / "server", env=LATER, **AS_USER) as server:
        with attached_by(AS_USER, trace, server.pid):
            await_what_a_user_gets(scope, trace, "journal")


def peer_may_read(process):
    print(file=process.stdin, flush=True)
    return {"yes\n": True, "no\n": False}[process.stdout.readline()]


@at_1
@pytest.mark.parametrize("mode", ["named", "exec", "unnamed"])
def test_run_keeps_the_programs_ptracer(trace, mode):
    with ready(SEEP, "run", "-o", trace, "--", PROGRAMS / "peers", mode, **AS_USER) as process:
        assert peer_may_read(process) == (mode != "unnamed")


@at_1
@pytest.mark.parametrize(
    ("mode", "env", "who"),
    [("named", {}, {}), ("named", LATER, {}), ("named", LATER, AS_USER), ("exec", LATER, AS_USER)],
    ids=["plain", "waiting", "by a user", "after an exec"],
)
def test_attach_keeps_it(trace, mode, env, who):
    with ready(PROGRAMS / "peers", mode, env=env, **AS_USER) as process:
        with attached_by(who, trace, process.pid):
            assert peer_may_read(process)
        assert peer_may_read(process)


@at_1
@pytest.mark.parametrize("ptracer", ["nobody", "anyone", "a peer"])
def test_a_python_that_records_itself_keeps_it(trace, ptracer):
    env = {"PYTHONPATH": str(ROOT / "python"), "PATH": f"{BUILD}:{os.environ['PATH']}"}
    reading = "read pid; true </proc/$pid/mem"
    with started("sh", "-c", reading, **AS_USER) as peer:
        named = {"nobody": [], "anyone": [-1], "a peer": [peer.pid]}[ptracer]
        command = [sys.executable, ROOT / "tests/vm/records_itself.py", trace, *named]
        with started(*command, env=env, **AS_USER) as python:
            snapshot = python.stdout.readline()
            assert snapshot, python.stderr.read()
            assert (snapshot == "0\n") == (ptracer != "a peer")
            peer.communicate(f"{python.pid}\n", timeout=60)
    assert (peer.returncode == 0) == (ptracer != "nobody")
