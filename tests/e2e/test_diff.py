"""`seep diff`."""

import json
import os

import pytest
from harness import functions, one_line, record, seep

KNOBS = "gate/knobs.c"
KINDS = ("new", "faster", "slower", "unchanged", "stopped", "inconclusive")


@pytest.fixture(scope="module")
def before(build, tmp_path_factory):
    knobs = ("first=1000", "copied=1", "mapped=8192", "pooled=50")
    return record(tmp_path_factory.mktemp("before"), build(KNOBS), *knobs)


def changes(*arguments):
    result = json.loads(seep("diff", "--json", *arguments).stdout)

    def name(found):
        own = (name for name in functions(found) if "strdup" not in name)
        return next(own) if found["domain"] == "heap" else found["domain"]

    return {name(found): kind for kind in KINDS for found in result[kind]}


def test_each_kind_of_change_across_a_rebuild(before, build, trace):
    record(trace, build(KNOBS, "-DEDITED"), "first=3000", "second=10", "mapped=4096", "pooled=50")
    assert changes(before, trace) == {
        "second_leak": "new",
        "first_leak": "faster",
        "mmap": "slower",
        "pool.rows": "unchanged",
        "copy_word": "stopped",
    }
    assert changes("--domain", "mmap", trace, before) == {"mmap": "faster"}
    text = seep("diff", before, trace).stdout
    labels = [line.split()[0] for line in text.splitlines() if line[:1].isupper()]
    assert labels == ["NEW", "FASTER", "SLOWER", "STOPPED", "Growing"]
    assert "before: +1.00 kB/iter" in text


def test_no_change(before):
    assert seep("diff", before, before).stdout.startswith("No change")


def test_a_short_run_shows_nothing_as_stopped(before, build, trace):
    record(trace, build(KNOBS), "iterations=3")
    assert changes(before, trace) == {}
    text = " ".join(seep("diff", before, trace).stdout.split())
    assert "too short" in text and "No change" not in text


def test_an_incomplete_trace_shows_nothing_as_stopped(before, build, trace):
    record(trace, build(KNOBS))
    (trace / "other.seep").write_bytes(os.urandom(100))
    assert set(changes(before, trace).values()) == {"inconclusive"}
    assert "INCOMPLETE" in seep("diff", before, trace).stdout


def test_bad_usage(before, tmp_path):
    one_line(seep("diff", before, status=2), "BEFORE AFTER")
    one_line(seep("diff", before, tmp_path / "nowhere", status=2), "nowhere")
