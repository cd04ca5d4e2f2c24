"""`seep check` with no budget, on twenty real programs: as they are, and with a planted leak."""

import os

import pytest
from healthy.programs import PROGRAMS, check

ROUNDS = int(os.environ.get("ROUNDS", 1))


@pytest.mark.parametrize("round_", range(ROUNDS))
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_healthy_program_passes(tmp_path, name, round_):
    done = check(name, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_planted_leak_does_not_pass(tmp_path, name):
    done = check(name, tmp_path, leaks=True)
    assert done.returncode in (1, 2) and "planted" in done.stdout, done.stdout + done.stderr
