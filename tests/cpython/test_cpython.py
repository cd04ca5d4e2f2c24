"""CPython's own tests give the same results under `seep run`. `make test-cpython` runs these."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import SEEP  # noqa: E402

SUITES = ["gc", "sys", "tracemalloc", "threading", "subprocess", "asyncio"]


def outcomes(folder, suite, *prefix):
    """Each test's name, with "skipped", "failure" or "error" where it did not pass."""
    folder.mkdir()
    command = [*prefix, sys.executable, "-m", "test", "--junit-xml", "out.xml", f"test_{suite}"]
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, timeout=1800)
    return {
        (case.get("name"), *(part.tag for part in case if not part.tag.startswith("system-")))
        for case in ElementTree.parse(folder / "out.xml").iter("testcase")
    }


@pytest.mark.parametrize("suite", SUITES)
def test_same_results(tmp_path, suite):
    native = outcomes(tmp_path / "native", suite)
    assert len(native) > 30
    assert outcomes(tmp_path / "traced", suite, SEEP, "run", "-q", "-o", "trace", "--") == native
