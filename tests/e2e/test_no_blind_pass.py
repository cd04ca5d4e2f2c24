"""A pass says what it left out, and never rests on what seep did not see."""

import re
import sys
from xml.etree import ElementTree

import pytest
from attach_harness import attach, needs_ptrace, ready, wait_until
from harness import SEEP, execute, line_of, record, report, seep
from processes import preloading

KNOBS = "gate/knobs.c"


@pytest.fixture(scope="module")
def leaky(build, tmp_path_factory):
    """Per iteration, 40 times: 1000 and 300 bytes of heap, and 8 KiB mapped. The heap is lost."""
    knobs = ("first=1000", "second=300", "mapped=8192")
    return record(tmp_path_factory.mktemp("leaky"), build(KNOBS), *knobs, flags=["--holders"])


def prose(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("budget", "named"),
    [
        (["--max-growth", "heap=2kB/iter"], {"mmap": "8.19 kB/iter"}),
        (["--max-peak", "1GB"], {"heap": "1.30 kB/iter", "mmap": "8.19 kB/iter"}),
        (["--max-lost", "1GB"], {"heap": "1.30 kB/iter", "mmap": "8.19 kB/iter"}),
        (["--max-growth", "9kB/iter"], {}),
    ],
)
def test_a_pass_names_the_growth_that_no_budget_covered(leaky, tmp_path, budget, named):
    said = prose(seep("check", "--junit", tmp_path / "seep.xml", *budget, leaky))
    assert dict(re.findall(r"Not judged: (\S+) grows by (.*?) in ", said)) == named
    place = f"in map_pages (knobs.c:{line_of(KNOBS, 'last = mmap')})"
    assert (place in said) == bool(named)
    cases = ElementTree.parse(tmp_path / "seep.xml").iter("testcase")
    skipped = {case.get("name") for case in cases if case.find("skipped") is not None}
    assert skipped == {f"growth {domain}" for domain in named}


HALF_KEPT = """
import sys, time
kept = []
for number in range(int(sys.argv[1])):
    pair = [f"request {number:17}" for _ in range(2)]
    kept.append(pair[0])
    time.sleep(0.001)
"""


def test_a_small_python_leak_never_passes_for_lack_of_a_snapshot(tmp_path):
    for passes in 200, 600:
        trace = record(tmp_path / str(passes), sys.executable, "-c", HALF_KEPT, passes)
        assert seep("check", trace, status=None).returncode in (1, 2)
        for holders in trace.glob("*-holders"):
            holders.unlink()
        assert seep("check", trace, status=None).returncode in (1, 2)
        assert "nothing grows" not in prose(seep("report", trace)).lower()


SLIGHT_GARBAGE = """
import json, time
for number in range(1500):
    json.dumps({"a": [number, str(number)], "b": {"c": number / 3}}, indent=1)
    time.sleep(0.001)
"""


@needs_ptrace
def test_a_check_takes_the_snapshot_that_clears_slight_garbage(trace):
    seep("check", "-o", trace, "--", sys.executable, "-c", SLIGHT_GARBAGE)
    assert list(trace.glob("*-holders"))


@needs_ptrace
def test_an_attach_cannot_vouch_for_what_came_before_it(build, trace):
    with ready(build("gate/forgetful.c")) as program:
        attach(trace, program.pid, "300ms", "--holders")
    for budget in ["--max-lost", 0], ["--max-peak", "heap=1MB"]:
        assert "before the attach" in seep("check", *budget, trace, status=2).stdout
    assert "after the attach" in seep("check", "--max-unfreed", "1MB", trace).stdout


@needs_ptrace
def test_what_is_lost_during_an_attach_fails(build, trace):
    with ready(build("gate/forgetful.c"), "more") as program:
        attach(trace, program.pid, "500ms", "--holders")
    assert "FAIL  lost" in seep("check", "--max-lost", 0, trace, status=1).stdout


@needs_ptrace
def test_an_early_snapshot_cannot_vouch_for_a_process_that_was_killed_later(build, trace):
    def peak():
        return report(trace)["processes"][0]["peak_bytes"]["heap"]

    environment = preloading(trace, SEEP_HOLDERS="1")
    with ready(build("gate/forgetful.c"), "more", env=environment):
        execute(SEEP, "snapshot", trace)
        seen = peak()
        wait_until(lambda: peak() > seen + 50_000 and report(trace)["judged"])
    done = seep("check", "--max-lost", seen, trace, status=2)
    assert "after its last snapshot" in done.stdout
    seep("check", "--max-lost", "1MB", trace, status=1)


@pytest.fixture
def ignored(tmp_path):
    """The last entry matches every stack, but comes too late for two of them."""
    path = tmp_path / "ignored"
    path.write_text("leak:first_leak\nleak:map_pages\nleak:libc.so\n")
    return path


def test_json_says_how_much_each_suppression_hid(leaky, ignored):
    result = report(leaky, "--suppress", ignored)
    assert result["findings"] == []
    rows = result["suppressed"]
    assert {row["file"] for row in rows} == {str(ignored)}
    keys = "name", "line", "domain", "verdict", "bytes_per_iteration", "unfreed_bytes"
    assert [[row[key] for key in keys] for row in rows] == [
        ["leak:map_pages", 2, "mmap", "growing", 8192, 40 * 8192],
        ["leak:first_leak", 1, "heap", "growing", 1000, 40 * 1000],
        ["leak:libc.so", 3, "heap", "growing", 300, 40 * 300],
    ]
    assert [row["lost_bytes"] for row in rows[1:]] == pytest.approx([40_000, 12_000], rel=0.1)
    assert report(leaky)["suppressed"] == []


@pytest.mark.parametrize("command", ["report", "check", "watch"])
def test_hidden_growth_is_never_called_nothing(leaky, ignored, command):
    said = prose(seep(command, "--suppress", ignored, leaky))
    assert "nothing grows" not in said.lower() and "all that grows is suppressed" in said.lower()
    assert f"leak:first_leak ({ignored}:1) hid growth of +1.00 kB/iter, 40.0 kB unfreed" in said
    assert f"leak:libc.so ({ignored}:3) hid growth of +300 B/iter" in said


def test_the_page_and_diff_say_so_too(leaky, ignored, tmp_path):
    seep("report", "--suppress", ignored, "--html", tmp_path / "page.html", leaky)
    page = (tmp_path / "page.html").read_text()
    assert "hid growth of +300 B/iter" in page and '"hidesGrowth":true' in page
    assert "hid growth of +300 B/iter" in prose(seep("diff", "--suppress", ignored, leaky, leaky))


def test_workers_add_up_under_one_suppression(build, trace, ignored):
    worker = f"{build(KNOBS)} first=1000"
    record(trace, "sh", "-c", f"{worker}; {worker}")
    rows = report(trace, "--suppress", ignored)["suppressed"]
    (row,) = (row for row in rows if row["line"] == 1)
    assert (row["verdict"], row["unfreed_bytes"]) == ("growing", 2 * 40 * 1000)
