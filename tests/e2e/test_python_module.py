"""The `seep` module for Python, installed as a user would."""

from harness import ROOT, execute, record, report

LOOPS = """
import seep, weakref
class Batch: pass
def batches():
    for _ in range(5):
        yield Batch()
for batch in seep.iterate(batches(), "batch"):
    watched = weakref.ref(batch)
    del batch
    assert watched() is None
assert list(seep.iterate([])) == []
for label in "é" * 100, b"bytes", 7, None, "\\udc80\\0":
    seep.mark(label)
seep.mark()
"""


def test_marks_are_counted_under_seep(installed, trace):
    assert report(record(trace, installed, "-c", LOOPS), "--top", "1")["iterations"] == 11


def test_without_seep_it_does_nothing(installed, tmp_path):
    done = execute(installed, "-W", "error", "-c", LOOPS, cwd=tmp_path)
    assert not done.stdout + done.stderr and not list(tmp_path.iterdir())


def test_it_is_typed_and_has_seeps_version(installed):
    code = "from importlib.metadata import *; print(version('seep-leaks'), *files('seep-leaks'))"
    version, *files = execute(installed, "-c", code).stdout.split()
    assert f"VERSION := {version}\n" in (ROOT / "Makefile").read_text()
    assert "seep/py.typed" in files
