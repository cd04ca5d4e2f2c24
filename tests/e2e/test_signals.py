"""A signal reaches the program once, and the program's status is seep's."""

import contextlib
import fcntl
import os
import pty
import resource
import signal
import termios
from pathlib import Path

import pytest
from harness import SEEP, seep
from processes import started

ROUNDS = int(os.environ.get("SIGNAL_ROUNDS", 10))


@contextlib.contextmanager
def counting(build, trace, *arguments, terminal=None):
    def take_terminal():
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

    command = [SEEP, "run", "-q", "-o", trace, "--", build("counts_signals.c"), *arguments]
    with started(*command, preexec_fn=take_terminal if terminal else None) as run:
        assert run.stdout.readline() == "ready\n"

        def count():
            run.stdin.write("?")
            run.stdin.flush()
            return int(run.stdout.readline())

        yield run.pid, count
        run.stdin.close()
        assert run.wait() == 0


def as_timeout_does(pid, number):
    os.kill(pid, number)
    os.killpg(pid, number)


@pytest.mark.parametrize("has_terminal", [False, True], ids=["pipes", "terminal"])
def test_one_signal_arrives_once(build, trace, has_terminal):
    keyboard, terminal = pty.openpty()
    with counting(build, trace, terminal=terminal if has_terminal else None) as (pid, count):
        for turn in range(ROUNDS):
            for send in os.killpg, os.kill, as_timeout_does:
                send(pid, signal.SIGINT if turn % 2 else signal.SIGTERM)
                assert count() == 1, (turn, send)
            if has_terminal:
                os.write(keyboard, b"\x03")
                assert count() == 1
    os.close(keyboard), os.close(terminal)


def test_a_program_that_has_left_the_group_still_gets_it(build, trace):
    with counting(build, trace, "group") as (pid, count):
        os.killpg(pid, signal.SIGTERM)
        assert count() == 1


def test_a_signal_sent_to_seep_by_name_is_passed_on(build, trace):
    with counting(build, trace) as (pid, count):
        os.kill(pid, signal.SIGTERM)
        assert count() == 1  # so the signal probe has started
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for name in "comm", "cmdline":
            assert not any(
                "seep" in Path(f"/proc/{each}/{name}").read_text() for each in children[2:]
            )


@pytest.mark.long
def test_the_status_survives_a_headline_that_runs_out_of_memory(trace):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (100 << 20, 100 << 20))

    script = "for i in $(seq 1500); do /bin/true; done; exit 7"
    seep("run", "-o", trace, "--", "sh", "-c", script, status=7, preexec_fn=limit)
