"""Under a seccomp filter, `seep attach` works or refuses. The process lives either way."""

import functools
import re
from pathlib import Path

import pytest
from attach_harness import LATER, attach, attached, holder, let_go, needs_ptrace, ready
from harness import SEEP, execute, one_line, report

pytestmark = needs_ptrace


def own_status(field):
    return re.search(rf"^{field}:\t(\w+)", Path("/proc/self/status").read_text(), re.MULTILINE)[1]


CAP_SYS_ADMIN = 21
reads_filters = pytest.mark.skipif(
    own_status("Seccomp") != "0"
    or not int(own_status("CapEff"), 16) >> CAP_SYS_ADMIN & 1
    or Path("/proc/self/uid_map").read_text().split()[2] != "4294967295",
    reason="reading a filter needs root on the host, outside any filter",
)


@functools.lru_cache(maxsize=None)
def numbers():
    macros = execute("cc", "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"__NR_(\w+) (\d+)", macros))


@pytest.fixture
def confined(build):
    def start(waiting, action, *calls, **options):
        program = build("attach/confined.c")
        return ready(program, waiting, action, *(numbers()[call] for call in calls), **options)

    return start


@pytest.fixture
def under_filter(build):
    """The start of a command that runs under a harmless filter."""
    return [build("attach/server.c"), "no-reboot"]


def assert_works(trace, process, *flags):
    attach(trace, process.pid, "1s", *flags)
    assert holder(report(trace)["leaks"][0]) == "kept" and process.poll() is None


def next_line(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline()


@reads_filters
@pytest.mark.parametrize("env", [{}, LATER], ids=["plain", "later"])
@pytest.mark.long(but=1)
def test_the_calls_that_are_checked_are_all_that_are_made(confined, trace, env):
    """The filter gains each call that a refusal names, and kills for any other."""
    allowed = ["write", "brk", "clock_nanosleep"]
    while True:
        with confined("sleeps", "allow", *allowed, env=env) as process:
            done = attach(trace, process.pid, "100ms", status=None)
            assert process.poll() is None, (allowed, done.stderr)
            if not done.returncode:
                assert_works(trace, process)
                assert_works(trace, process, "--holders", "--keep", "5MB")
                break
        (call,) = re.findall(r"could kill it for calling (\w+)", done.stderr)
        assert call not in allowed
        allowed.append(call)
    assert "restart_syscall" in allowed and ("rt_sigpending" in allowed) == (not env)


@reads_filters
@pytest.mark.parametrize("call", ["rt_sigpending", "rt_sigaction", "socket"])
@pytest.mark.long(but=1)
def test_the_advice_is_one_that_works(confined, trace, call):
    with confined("reads", "kill", call) as process:
        assert next_line(process)
        refusal = attach(trace, process.pid, "1s", status=2)
        process.communicate("", timeout=60)
    one_line(refusal, call)
    assert process.returncode == 0 and ("SEEP_START=later" in refusal.stderr) == (call != "socket")
    with confined("sleeps", "kill", call, env=LATER) as process:
        if call == "socket":
            one_line(attach(trace, process.pid, "1s", status=2), call)
            assert process.poll() is None
        else:
            assert_works(trace, process)


@reads_filters
def test_a_thread_with_a_filter_of_its_own(confined, trace):
    with confined("threads", "kill", "socket") as process:
        one_line(attach(trace, process.pid, "1s", status=2), "socket")


def test_a_filter_that_comes_during_the_attach(confined, trace):
    with confined("reads", "kill", "rt_sigpending") as process:
        with attached(trace, process.pid) as recorder:
            assert next_line(process)
            let_go(recorder)
        process.communicate("\n", timeout=60)
    assert process.returncode == 0


@pytest.mark.parametrize("env", [{}, LATER], ids=["plain", "later"])
@pytest.mark.long(but=1)
def test_a_filter_that_seep_cannot_read(confined, under_filter, trace, env):
    command = [*under_filter, SEEP, "attach", "-o", trace, "--for", "1s"]
    with confined("sleeps", "kill", "reboot", env=env) as process:
        one_line(execute(*command, process.pid, status=2), "root on the host", "--despite-seccomp")
        execute(*command, "--despite-seccomp", process.pid)
    assert holder(report(trace)["leaks"][0]) == "kept"


@pytest.mark.parametrize(("env", "call"), [({}, "socket"), (LATER, "socket"), (LATER, "lseek")])
@pytest.mark.long(but=1)
def test_a_risk_that_kills_is_no_success(confined, trace, env, call):
    with confined("sleeps", "kill", call, "pwrite64", env=env) as process:
        done = attach(trace, process.pid, "10s", "--despite-seccomp", status=2)
    assert "may have killed it" in done.stderr


def beside_seep(server, trace):
    """A script whose server has the same filters as seep."""
    return f"""{server} >{trace}.ready & until [ -s {trace}.ready ]; do sleep 0.01; done
        {SEEP} attach -o {trace} --for 1s $! || echo refused; kill $!"""


def test_a_filter_that_seep_has_too(build, under_filter, trace):
    execute(*under_filter, "/bin/sh", "-ec", beside_seep(build("attach/server.c"), trace))
    assert holder(report(trace)["leaks"][0]) == "journal"


@pytest.mark.parametrize(("call", "cause"), [("socket", "calling socket"), ("ptrace", "ptrace is")])
def test_a_fatal_filter_that_seep_has_too(build, trace, call, cause):
    server = build("attach/server.c")
    done = execute(server, f"fatal-{call}", "/bin/sh", "-ec", beside_seep(server, trace))
    assert done.stdout == "refused\n" and cause in done.stderr


@reads_filters
def test_a_simulated_kernel_that_does_not_count_filters(confined, under_filter, trace, tmp_path):
    with confined("sleeps", "kill", "reboot") as process:
        status = f"/proc/{process.pid}/status"
        script = f"""grep -v Seccomp_filters {status} >{tmp_path}/status
            mount --bind {tmp_path}/status {status}; exec "$@" """
        command = [SEEP, "attach", "-o", trace, "--for", "1s", process.pid]
        simulation = ["unshare", "-m", "sh", "-ec", script, "sh"]
        one_line(execute(*simulation, *under_filter, *command, status=2), "before 5.9")
        execute(*simulation, *command)
    assert report(trace)["leaks"][0]["verdict"] == "growing"
