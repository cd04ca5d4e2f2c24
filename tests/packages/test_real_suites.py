"""The wheel's plug-in and magics, with today's pytest and IPython, on other people's tests."""

import re
import shutil
import tarfile

import pytest
from harness import ROOT, execute

# Each suite, and its tests that do leak.
SUITES = {
    "markupsafe==3.0.4": [],
    # It registers a new class in toolz._signatures.signatures, and never takes it out.
    "toolz==1.2.0": ["test_inspect_wrapped_property"],
}
UJSON_TEST = """
import pytest, ujson

class Place:
    number = 7

@pytest.mark.no_leaks
def test_default():
    ujson.dumps(Place(), default=lambda place: f"Straße {place.number}, Zürich")
"""


@pytest.fixture(scope="module")
def bin(installed, wheel):
    return installed(wheel, "pytest", "pytest-xdist", "ipykernel", "nbclient", "numpy", *SUITES)


@pytest.mark.parametrize("package", SUITES)
def test_each_alarm_is_a_leak(bin, tmp_path, package):
    execute(
        bin / "pip",
        "download",
        "--no-deps",
        "--no-binary=:all:",
        package,
        cwd=tmp_path,
        timeout=600,
    )
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    command = [bin / "pytest", "--seep", "-n2", "-rf"]
    said = execute(*command, cwd=source, status=len(SUITES[package]), timeout=900).stdout
    assert re.findall(r"^FAILED \S+::(\w+)", said, re.M) == SUITES[package]
    assert int(re.search(r"(\d+) passed", said)[1]) > 70 and "unchecked" not in said


@pytest.mark.parametrize("version, status", [("5.10.0", 1), ("6.1.0", 0)])
def test_the_leak_in_ujson(bin, tmp_path, version, status):
    execute(bin / "pip", "install", f"ujson=={version}", timeout=600)
    (tmp_path / "test_it.py").write_text(UJSON_TEST)
    said = execute(bin / "pytest", cwd=tmp_path, status=status).stdout
    assert not status or ("keeps 1 str" in said and "forgot to release a reference" in said)


def test_subtests_are_reported_once(bin, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "def test(subtests):\n"
        "    for number in range(3):\n"
        "        with subtests.test(number=number): pass\n"
    )
    assert (
        "1 passed, 3 subtests passed"
        in execute(bin / "pytest", "-v", "--seep", cwd=tmp_path).stdout
    )


def test_the_example_notebook(bin, tmp_path):
    shutil.copy(ROOT / "examples/notebook.ipynb", tmp_path)
    env = {"PATH": f"{bin}:/usr/bin", "IPYTHONDIR": tmp_path}
    execute(bin / "jupyter", "execute", "--inplace", "notebook.ipynb", cwd=tmp_path, env=env)
    shown = (tmp_path / "notebook.ipynb").read_text()
    assert "kept at In[2]:5   samples.append" in shown and "<- Out[4]" in shown
