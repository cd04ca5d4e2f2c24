"""`seep watch` and `seep mark`, on a program that is running."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

import pytest
from harness import CHECKED, SEEP, execute, growing, one_line, report, seep

PATIENCE = 60


class Server:
    def __init__(self, process):
        self.process = process
        assert process.stdout.readline() == b"ready\n"

    def request(self):
        self.process.stdin.write(b"\n")
        assert self.process.stdout.readline() == b"ready\n"

    def stop(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0


@pytest.fixture
def server(build, trace):
    command = [SEEP, "run", "-q", "-o", trace, "--", build("gate/obedient.c")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as run:
        yield Server(run)


def test_marks_from_outside_give_rates_per_iteration(server, trace):
    for _ in range(30):
        server.request(), server.request()
        assert execute(SEEP, "mark", trace, "two requests").stdout == ""
    server.stop()
    result = report(trace)
    (found,) = growing(result, "open_session")
    assert (result["iterations"], found["bytes_per_iteration"]) == (30, 2000)
    seep("check", "--max-growth", "2000/iter", trace)
    seep("check", "--max-growth", "1999/iter", trace, status=1)


def test_marks_at_once_and_with_odd_labels_each_count_once(server, trace):
    labels = [b"two\nlines", b"\xff\x1b[2J</script>", b"x" * 5000, b"", b"123"] * 4
    markers = [subprocess.Popen([SEEP, "mark", trace, label]) for label in labels]
    assert [marker.wait() for marker in markers] == [0] * len(labels)
    seep("mark", *trace.glob("*.seep"))
    server.stop()
    result = report(trace)
    assert (result["iterations"], result["warnings"]) == (len(labels) + 1, [])


def test_a_mark_needs_a_running_trace(server, trace, tmp_path):
    server.stop()
    one_line(seep("mark", trace, status=2), "running")
    assert report(trace)["iterations"] == 0
    one_line(seep("mark", tmp_path / "nowhere", status=2), "nowhere")
    one_line(seep("mark", status=2), "TRACE")


@contextlib.contextmanager
def watching(trace, output):
    command = [CHECKED, "watch", "--interval", "50ms", trace]
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "ASAN_OPTIONS": "detect_leaks=0"}
    with subprocess.Popen(command, stdout=output, env=env) as watch:
        os.close(output)
        try:
            yield
            assert watch.wait(PATIENCE) == 0
        finally:
            watch.kill()


def follow(server, source):
    """Sends requests until the watch shows the leak. Returns its output, to its end."""
    seen, deadline = b"", time.monotonic() + PATIENCE
    while not re.search(rb"GROWING(.|\n)*open_session", seen):
        assert time.monotonic() < deadline, seen[-2000:]
        server.request()
        if select.select([source], [], [], 0.002)[0]:
            seen += os.read(source, 1 << 16)
    server.stop()
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while more := os.read(source, 1 << 16):
            seen += more
    os.close(source)
    return seen.decode()


def test_watch_into_a_pipe_ends_with_the_report(server, trace):
    source, output = os.pipe()
    with watching(trace, output):
        text = follow(server, source)
    assert "\x1b" not in text and text.count("still running") > 1
    last = text[text.rindex("obedient   pid") :]
    assert "exited after" in last and seep("report", trace).stdout.startswith(last)


def test_watch_redraws_a_terminal_in_place(server, trace):
    source, output = pty.openpty()
    fcntl.ioctl(output, termios.TIOCSWINSZ, struct.pack("4H", 7, 80, 0, 0))
    with watching(trace, output):
        _, *views, last = follow(server, source).split("\x1b[H")
    assert len(views) > 1 and all(view.count("\n") < 7 for view in views)
    assert "\x1b[1;31mGROWING" in views[-1]
    assert "exited after" in last and "Peak" in last
    assert all(view.endswith("\x1b[?7h") for view in (*views, last))  # line wrap is back on


def test_watch_waits_for_the_start_and_follows_execs(trace):
    chain = ["env"] * 30 + ["sleep", "0.2"]
    with subprocess.Popen([SEEP, "run", "-q", "-o", trace, "--", *chain]):
        text = seep("watch", "--interval", "10ms", trace).stdout
    assert "31 processes" in [line for line in text.splitlines() if "   pid " in line][-1]


def test_watch_refuses_bad_usage(server, trace):
    one_line(seep("watch", "--interval", "soon", trace, status=2), "--interval")
    one_line(seep("watch", "--from", "1s", trace, status=2), "--from")
    one_line(seep("watch", "--pid", 1, trace, status=2), "--pid")
