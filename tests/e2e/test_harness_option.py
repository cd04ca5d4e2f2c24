"""`--harness`: what a package that runs the user's code keeps by itself is not the user's leak."""

import sys

import pytest
from harness import growing, record, report

# It keeps a little at each of many lines, so its growth is one finding that is spread over stacks.
RUNNER = "\n".join(
    [
        "import time",
        "notes = []",
        "def run_all(step):",
        "    for number in range(400):",
        *["        notes.append(bytearray(600))"] * 12,
        "        step(number)",
        "        time.sleep(0.002)",
    ]
)
JOB = """
import sys
sys.path.append(sys.argv[1])
import runner
rows = []
def step(number):
    if sys.argv[2] == "leaks" or number == 300:
        rows.append(bytearray(700))
runner.run_all(step)
"""


@pytest.fixture
def hosted(tmp_path, trace):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "runner.py").write_text(RUNNER)
    (tmp_path / "job.py").write_text(JOB)
    return lambda kind: record(trace, sys.executable, tmp_path / "job.py", packages, kind)


def test_a_block_of_the_users_does_not_inherit_the_growth_around_it(hosted):
    trace = hosted("once")
    assert growing(report(trace))
    assert not growing(report(trace, "--harness", "runner"))


def test_the_users_own_leak_stays_and_has_its_own_rate(hosted):
    (leak,) = report(hosted("leaks"), "--harness", "runner")["leaks"]
    assert (leak["verdict"], leak["path"]) == ("growing", "__main__.rows[…]")
    assert 700 * 250 < leak["live_bytes"] < 800 * 400
