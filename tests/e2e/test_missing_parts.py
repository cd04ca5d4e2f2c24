"""A trace that has lost a part is incomplete, whichever part that is."""

import shutil
import sys

import pytest
from harness import SEEP, record, report, seep

HARMS = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
}
KINDS = [
    ".seep",
    ".seep-pack",
    ".seep-samples",
    ".seep-holders",
    ".seep-checkpoint",
    ".seep-marks",
]


@pytest.fixture(scope="module")
def whole(build, tmp_path_factory):
    """It has every kind of file, and the leaking server's are its own."""
    folder = tmp_path_factory.mktemp("whole")
    script = 'for i in $(seq 20); do /bin/true; done; "$0" mark "$SEEP_OUT"; exec "$@"'
    server = [build("keep/server.c"), 600000, 0, folder / "counts"]
    record(folder / "trace", "sh", "-c", script, SEEP, *server, flags=["--keep=4MB"], status=137)
    assert report(folder / "trace")["gaps"] == []
    return folder / "trace"


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long(but=6)
def test_each_kind_of_file(whole, trace, kind, harm):
    shutil.copytree(whole, trace)
    server = max(trace.glob("*.seep-holders"), key=lambda file: file.stat().st_mtime)
    own = server.with_suffix(kind)
    HARMS[harm](own if own.exists() else next(trace.glob(f"*{kind}")))
    assert report(trace)["gaps"]
    seep("check", "--max-growth", "1TB/s", trace, status=2)


@pytest.mark.parametrize("has_count", [True, False])
def test_a_leaking_workers_file(build, trace, has_count):
    record(trace, build("steps.c"), "[", "loop=5000", "]", "loop=0")
    worker = report(trace)["processes"][1]["pid"]
    seep("check", "--max-peak", "100kB", trace, status=1)
    for file in trace.glob(f"*-{worker}-*"):
        file.unlink()
    if not has_count:
        (trace / "total.seep-size").unlink()
    assert "missing from" in seep("check", "--max-peak", "100kB", trace, status=2).stdout


def test_an_emptied_count(whole, trace):
    shutil.copytree(whole, trace)
    (trace / "total.seep-size").write_bytes(b"")
    assert report(trace)["gaps"]


def test_children_that_are_killed_as_they_begin_are_no_missing_part(trace):
    script = """import subprocess, time
for i in range(150):
    with subprocess.Popen(["sleep", "9"]) as child:
        time.sleep(i * 2e-5)
        child.kill()"""
    assert report(record(trace, sys.executable, "-c", script, flags=["--light"]))["gaps"] == []
