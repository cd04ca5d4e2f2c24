import os
import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import ROOT, execute  # noqa: E402


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Made in a clone of the last commit, which is then deleted. SEEP_WHEEL names another."""
    if "SEEP_WHEEL" in os.environ:
        return Path(os.environ["SEEP_WHEEL"])
    folder = tmp_path_factory.mktemp("wheel")
    execute("git", "clone", "-q", ROOT, folder / "clone")
    execute("make", "-C", folder / "clone", "wheel", env={"MAKEFLAGS": ""}, timeout=1800)
    (made,) = folder.glob("clone/build/seep_leaks-*x86_64.whl")
    kept = Path(shutil.move(made, folder))
    shutil.rmtree(folder / "clone")
    return kept


@pytest.fixture(scope="session")
def tools(wheel):
    """The conda environment that built it."""
    return Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "seep-cases/wheel")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """installed(*packages) gives the `bin` of a new virtual environment."""

    def install(*packages):
        folder = tmp_path_factory.mktemp("venv")
        execute(sys.executable, "-m", "venv", folder)
        execute(folder / "bin/pip", "install", "-q", *packages, env={"MAKEFLAGS": ""}, timeout=900)
        return folder / "bin"

    return install
