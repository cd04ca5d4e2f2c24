import functools
import os
import shutil
import sys

import pytest

pytest.register_assert_rewrite("harness")

from harness import BUILD, ROOT, compile_program, execute  # noqa: E402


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
