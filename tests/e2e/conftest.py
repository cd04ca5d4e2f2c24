import collections
import functools
import os
import shutil
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, ROOT, compile_program, execute  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--part", choices=["quick", "long"], help="as `make test` or `make test-long`")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "long(but=N): left to `make test-long`, but for its first N cases"
    )


def pytest_collection_modifyitems(config, items):
    part = config.getoption("--part", None)
    if not part:
        return
    seen, parts = collections.Counter(), {"quick": [], "long": []}
    for item in items:
        mark, test = item.get_closest_marker("long"), item.nodeid.split("[")[0]
        seen[test] += 1
        parts["long" if mark and seen[test] > mark.kwargs.get("but", 0) else "quick"].append(item)
    items[:] = parts.pop(part)
    config.hook.pytest_deselected(items=parts.popitem()[1])


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("leak.c", *flags) compiles a file of tests/programs once, and returns its path."""

    @functools.lru_cache(maxsize=None)
    def build_once(source, *flags):
        name = str(source).rsplit("/", 1)[-1].split(".")[0]
        return compile_program(source, tmp_path_factory.mktemp("bin") / name, *flags)

    return build_once


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A Python that has the system's packages and seep's module."""
    folder = tmp_path_factory.mktemp("module")
    source = shutil.copytree(ROOT / "python", folder / "source")
    execute(
        sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder / "venv"
    )
    python = folder / "venv/bin/python"
    execute(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", source)
    return python


@pytest.fixture
def on_path(installed, monkeypatch):
    monkeypatch.setenv("PATH", f"{installed.parent}:{BUILD}:{os.environ['PATH']}")


@pytest.fixture
def small_cgroup():
    """The list of processes of a new group, below this one, with 64 MiB of memory."""
    groups = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().split())
    legacy = "memory" in groups
    own = "memory" + groups["memory"] if legacy else groups[""]
    group = Path(f"/sys/fs/cgroup/{own}/seep-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError:
        pytest.skip("needs the right to make a memory cgroup")
    try:
        limit = group / ("memory.limit_in_bytes" if legacy else "memory.max")
        if not limit.exists() or len(Path("/proc/swaps").read_text().splitlines()) > 1:
            pytest.skip("needs a memory controller, and no swap")
        limit.write_text(str(64 << 20))
        yield group / "cgroup.procs"
    finally:
        group.rmdir()
