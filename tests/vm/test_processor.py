"""A processor without XSAVE, as many virtual machines have."""

from pathlib import Path

import pytest
from attach_harness import attach, attached, let_go, ready
from guest import PROGRAMS, await_leak, in_guest

pytestmark = in_guest


def test_it_is_one():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert "sse2" in flags and not flags & {"xsave", "avx", "sse4_1", "bmi1", "popcnt"}


def test_attach_finds_the_holder(tmp_path):
    with ready(PROGRAMS / "server") as server, attached(tmp_path, server.pid) as recorder:
        await_leak(tmp_path, "journal")
        let_go(recorder)
        assert server.poll() is None


@pytest.mark.parametrize("kind", ["calculate", "read"])
def test_the_borrowed_thread_keeps_its_registers(tmp_path, kind):
    with ready(PROGRAMS / "gauntlet", "", kind) as process:
        for _ in range(3):
            attach(tmp_path, process.pid, "10ms", "-q")
        process.terminate()
        assert process.communicate(timeout=60) == ("ok\n", "") and process.returncode == 0
