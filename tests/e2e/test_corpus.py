"""The verdict on each stored trace of tests/corpus."""

import sys

from harness import ROOT, execute


def test_no_trace_is_wrong_but_the_known_ones():
    done = execute(sys.executable, "-B", ROOT / "tests/corpus/score.py", status=None, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
