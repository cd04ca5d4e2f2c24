"""Helpers for tests that start, pause and kill traced processes."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from harness import SHIM, execute, functions, sites


def preloading(trace, **variables):
    return {"LD_PRELOAD": str(SHIM), "SEEP_OUT": str(trace), **variables}


@contextlib.contextmanager
def started(*command, env=None, **options):
    """A command on pipes, in a process group of its own. What is left of it is killed."""
    with subprocess.Popen(
        [str(part) for part in command],
        env={**os.environ, **(env or {})},
        text=True,
        start_new_session=True,
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        | options,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def warnings(result):
    """A report's warnings, but for the one that a short run gets."""
    return [line for line in result["warnings"] if not line.startswith("inconclusive")]


def expected_and_found(text, result):
    """The EXPECT lines in an awkward program's text, and the same figures from its report."""
    expected = {name: int(size) for name, size in re.findall(r"EXPECT: (\w+) (\d+)", text)}
    found = dict.fromkeys(expected, 0)
    for site in sites(result):
        if owner := next((name for name in functions(site) if name in found), None):
            found[owner] += site["live_bytes"]
    return expected, found


def in_namespaces(flags, script, *arguments):
    """The command that runs a shell script in new namespaces; or skips the test."""
    if execute("unshare", "-Ur", flags, "true", status=None).returncode:
        pytest.skip("needs user namespaces")
    return ["unshare", "-Ur", flags, "sh", "-ec", script, "sh", *arguments]


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
