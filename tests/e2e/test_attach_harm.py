"""Attaching leaves a program's results as they are. `make test-attach` runs 1,000 rounds."""

import os
import random
import signal
import time

import pytest
from attach_harness import attach, holds_trace, needs_ptrace, ready, wait_until
from harness import SEEP, report
from processes import started

pytestmark = needs_ptrace
ROUNDS = int(os.environ.get("ATTACH_ROUNDS", 30))
KILL_EVERY = 10
KINDS = "allocate load spawn calculate nap poll epoll condition read suspend".split()
KINDS += "resize user dlerror alarm jump".split()


@pytest.fixture(scope="module")
def gauntlet(build):
    return build("attach/gauntlet.c", "-lm"), build("attach/plugin.c", "-shared", "-fPIC")


def assert_unharmed(process):
    process.terminate()
    assert process.communicate(timeout=60) == ("ok\n", "") and process.returncode == 0


def attach_and_kill(trace, pid, dice):
    """Early moments are the likeliest, as that is when seep has a thread in hand."""
    with started(SEEP, "attach", "-q", "--force", "-o", trace, "--for", "30ms", pid) as seep:
        time.sleep(0.004 * 50 ** dice.random())
        os.killpg(seep.pid, signal.SIGKILL)


@pytest.mark.parametrize("kind", KINDS)
def test_the_thread_that_is_borrowed(gauntlet, trace, kind):
    with ready(*gauntlet, kind) as process:
        for flags in ["--holders"], []:
            attach(trace, process.pid, "10ms", "-q", *flags)
            assert not holds_trace(process.pid)
        assert_unharmed(process)


@pytest.mark.long
def test_sixteen_threads_round_after_round(gauntlet, trace):
    dice = random.Random(1)
    with ready(*gauntlet) as process:
        for number in range(ROUNDS):
            assert process.poll() is None, (number, process.returncode, process.communicate())
            if number % KILL_EVERY == 0:
                attach_and_kill(trace, process.pid, dice)
                wait_until(lambda: not holds_trace(process.pid))
            else:
                flags = dice.choice([[], [], ["--light"], ["--sample", "4KiB"], ["--holders"]])
                attach(trace, process.pid, f"{dice.randint(1, 40)}ms", "-q", *flags)
                assert not holds_trace(process.pid)
        attach(trace, process.pid, "1s")
        assert_unharmed(process)
    result = report(trace)
    assert not result["gaps"] and result["processes"][0]["sites"]


def test_seep_is_killed_as_it_loads_the_shim(gauntlet, trace):
    dice = random.Random(2)
    for _ in range(ROUNDS // KILL_EVERY):
        with ready(*gauntlet, *dice.choice([[], ["calculate"], ["nap"], ["suspend"]])) as process:
            attach_and_kill(trace, process.pid, dice)
            attach(trace, process.pid, "10ms", "-q")
            assert_unharmed(process)


@pytest.mark.parametrize("kind", ["suspend", "epoll"])
def test_a_signal_that_comes_during_the_injection_is_not_lost(gauntlet, trace, kind):
    dice = random.Random(3)
    for _ in range(ROUNDS // KILL_EVERY):
        with ready(*gauntlet, kind) as process:
            with started(SEEP, "attach", "-q", "--force", "-o", trace, process.pid):
                time.sleep(dice.uniform(0.005, 0.03))
                assert_unharmed(process)
