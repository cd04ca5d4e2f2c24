"""A command line's secrets reach no file, and a trace is private to its user."""

import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import pytest
from attach_harness import attach, needs_ptrace, ready
from harness import SEEP, SHIM, execute, live_bytes, record, report, seep
from processes import needs_root, preloading, warnings

SECRET = "hunter2"
ARGUMENTS = [f"--password={SECRET}", "--token", SECRET, f"postgres://ann:{SECRET}@db/shop"]
MASKED = ["--password=***", "--token", "***", "postgres://ann:***@db/shop"]
NOBODY = 65534


def check_private(trace):
    assert not [path for path in [trace, *trace.iterdir()] if path.stat().st_mode & 0o077]
    assert not [path for path in trace.iterdir() if SECRET.encode() in path.read_bytes()]


def test_no_output_has_a_secret_and_the_program_has_them_all(trace, tmp_path):
    script = '/bin/echo "$@"; cat /proc/$$/cmdline'
    done = seep("run", "-o", trace, "--", "sh", "-c", script, "sh", *ARGUMENTS, umask=0)
    assert done.stdout.count(SECRET) == 6 and SECRET not in done.stderr
    check_private(trace)
    assert ["/bin/echo", *MASKED] in [each["command"] for each in report(trace)["processes"]]
    seep("report", "--html", tmp_path / "page", trace)
    seep("export", "--format", "massif", "-o", tmp_path / "massif", trace)
    assert not [name for name in ("page", "massif") if SECRET in (tmp_path / name).read_text()]


@pytest.mark.long
def test_every_file_of_a_trace_is_private(build, trace, tmp_path):
    server = [build("keep/server.c"), 400000, 0, tmp_path / "counts"]
    script = (
        'for i in $(seq 260); do /bin/true; done; (sleep 0.1; "$0" mark "$SEEP_OUT") & "$@"; wait'
    )
    record(trace, "sh", "-c", script, SEEP, *server, flags=["--keep=4MB", "--holders"], umask=0)
    kinds = {path.suffix.removeprefix(".seep-") for path in trace.iterdir()}
    assert {"pack", "bound", "size", "lock", "marks"} <= kinds
    check_private(trace)


def test_a_preloaded_programs_trace_is_private(tmp_path):
    execute("/bin/true", *ARGUMENTS, env=preloading(tmp_path / "new/trace"), umask=0)
    check_private(tmp_path / "new/trace")


@needs_ptrace
def test_an_attached_programs_trace_is_private(trace):
    script = "import time\nprint(flush=True)\nwhile True: time.sleep(0.01); bytes(1000)"
    with ready(sys.executable, "-c", script, *ARGUMENTS) as process:
        attach(trace, process.pid, "0.3s", umask=0)
    check_private(trace)
    assert report(trace)["processes"][0]["command"][-4:] == MASKED


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@needs_root
def test_what_a_server_starts_as_another_user_is_recorded(build, public_folder):
    steps, command = (shutil.copy(file, public_folder) for file in (build("steps.c"), SEEP))
    shutil.copy(SHIM, public_folder)
    trace = public_folder / "trace"
    server = [steps, "early", "nobody", "[", "late", "]", "wait", "exec", steps, "late"]
    assert execute(command, "run", "-q", "-o", trace, "--", *server).stderr == ""
    result = report(trace)
    assert live_bytes(result, "leak_late") == 4000 and not warnings(result)

    first = min(trace.glob("*.seep"), key=lambda file: file.stat().st_uid)
    for user in (NOBODY, NOBODY - 1):
        for action in (["ls", trace], ["cat", first], ["rm", "-f", first]):
            assert execute(*action, user=user, group=user, status=None).returncode
    assert execute("touch", trace / "x", user=NOBODY - 1, group=0, status=None).returncode


@needs_root
def test_a_check_records_what_starts_as_another_user(build):
    seep("check", "--max-peak", "1GB", "--", build("steps.c"), "nobody", "[", "late", "]")


def test_a_command_that_is_not_found_is_masked_too(tmp_path):
    done = seep("check", "--junit", tmp_path / "xml", "--", f"app {ARGUMENTS[0]}", status=3)
    assert SECRET not in done.stdout + done.stderr + (tmp_path / "xml").read_text()


@needs_root
@pytest.mark.parametrize("mode", [0o755, 0o1770, 0o700])
def test_a_folder_of_the_users_own_keeps_its_rights(build, public_folder, mode):
    public_folder.chmod(mode)
    execute(build("steps.c"), "nobody", env=preloading(public_folder))
    assert stat.S_IMODE(public_folder.stat().st_mode) == mode and not os.listxattr(public_folder)
