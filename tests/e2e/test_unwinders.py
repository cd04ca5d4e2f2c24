"""The built-in unwinder against libunwind, and both against the path that a program knows it took."""

import itertools
import json
from collections import Counter

import pytest
from harness import ROOT, functions, record, report, sites

KINDS = ["plain", "twin", "large", "variable", "realigned", "sorting", "signalled"]


def every_site(trace, *command, unwinder, flags=(), **options):
    record(trace, *command, flags=["--force", "--unwind", unwinder, *flags], **options)
    result = report(trace, "--top", "0", "--all-frames")
    assert not [warning for warning in result["warnings"] if "libunwind" in warning]
    return sites(result, domain="heap")


def calls_by_stack(found, wanted):
    calls = Counter()
    for site in filter(wanted, found):
        calls[json.dumps(site["stack"])] += site["allocations"]
    return calls


@pytest.mark.parametrize(
    "flags", [("-fomit-frame-pointer",), ("-fno-omit-frame-pointer",), ("-O0",), ("-Os", "-no-pie")]
)
def test_both_unwinders_give_the_true_path(build, trace, flags):
    program = build("call_paths.c", *flags)
    results = []
    for unwinder in "fast", "libunwind":
        found = every_site(trace, program, 7, 4000, unwinder=unwinder)
        for site in found:
            size = 0
            for name in reversed(functions(site)):
                if name in KINDS:
                    size = size * 8 + KINDS.index(name) + 1
            if size:
                assert "wander" in functions(site)
                assert site["allocated_bytes"] == size * site["allocations"], functions(site)
        results.append(calls_by_stack(found, lambda site: functions(site)[0] == "go_on"))
    assert sum(results[0].values()) == 2 * 4000
    assert results[0] == results[1]


def test_unwinders_agree_on_sqlite(trace):
    script = (ROOT / "tests/bench/tables.sql").read_text().replace("300000", "3000")
    fast, portable = (
        calls_by_stack(
            every_site(trace, "sqlite3", ":memory:", unwinder=unwinder, input=script),
            lambda site: any("libsqlite3" in (frame["module"] or "") for frame in site["stack"]),
        )
        for unwinder in ("fast", "libunwind")
    )
    assert len(fast) > 100
    assert fast == portable


def certain_frames(stack):
    """An extension's outer frames may be those of another call from the same Python instruction."""
    native = list(itertools.takewhile(lambda frame: not frame.get("python"), stack))
    return native[:2] + [frame for frame in stack if frame.get("python")]


@pytest.mark.long
def test_leaving_out_the_interpreters_frames_keeps_the_lines_and_the_allocator(trace, tmp_path):
    script = tmp_path / "work.py"
    script.write_text(
        "import _json\n"
        "def work():\n"
        "    tree = compile('[(a + 1) * (b - (2,)) for b in a]', '', 'eval')\n"
        "    encode = _json.make_encoder(None, lambda s: [*s], repr, None, ':', ',', False, False, True)\n"
        "    return sorted(encode([{1}, {2}], 0), key=lambda text: text * 50)\n"
        "work()\n"
    )

    def run(*flags):
        environment = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
        record(trace, "/usr/bin/python3", "-S", script, flags=["--force", *flags], env=environment)
        shown, whole = (
            sites(report(trace, "--top", "0", *more), "work") for more in ([], ["--all-frames"])
        )
        return {json.dumps(certain_frames(site["stack"])) for site in shown}, len(whole)

    (lean, few), (full, many) = run(), run("--interpreter-frames")
    assert lean == full == run("--unwind", "libunwind")[0]
    assert many > 5 * few
