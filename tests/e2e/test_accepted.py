"""Leaks that a project accepts: baselines and suppressions."""

import re

import pytest
from harness import PROGRAMS, ROOT, execute, functions, line_of, one_line, record, report, seep

KNOBS = "gate/knobs.c"
VERSION_1 = ROOT / "tests/fixtures/v1/baseline"

AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "comments": lambda text: ("# caf\xe9\n" + text.replace("\n", "\n  # why\n")).encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").replace("\n", " \t\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


def blamed(done):
    return sorted(set(re.findall(r"^    (\w+_leak|copy_word) ", done.stdout, re.M)))


@pytest.fixture(scope="module")
def known(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("known"), build(KNOBS), "first=1000", "pooled=50")


@pytest.fixture(scope="module")
def three(build, tmp_path_factory):
    knobs = ("first=1000", "second=300", "copied=1")
    return record(tmp_path_factory.mktemp("three"), build(KNOBS), *knobs)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "accepted"


@pytest.mark.parametrize(
    "before, after",
    [([], ["-DEDITED"]), (["-DEDITED"], ["-O0", "-no-pie"]), (["-O0"], ["-O1", "-g0"])],
)
def test_a_baseline_survives_a_rebuild(build, file, before, after):
    # A tail call leaves no frame, and the leaking functions here are that small.
    first, second = (build(KNOBS, "-fno-optimize-sibling-calls", *f) for f in (before, after))
    seep("check", "--write-baseline", file, "--", first, "first=1000")
    assert not re.search(r"0x|\.c:|/tests/", file.read_text())

    def check(*knobs, status):
        command = ("-o", file.parent / "trace", "--force", "--", second, *knobs)
        return seep("check", "--baseline", file, *command, status=status)

    check("first=1000", "pause=2000", "iterations=60", status=0)
    assert blamed(check("first=1000", "second=16", status=1)) == ["second_leak"]


def test_only_faster_growth_fails(build, file, trace):
    seep("check", "--write-baseline", file, "--", build(KNOBS), "first=1000")
    for slower in ("first=0", "first=500", "first=1100"):
        seep("check", "--baseline", file, "--", build(KNOBS), slower)
    record(trace, build(KNOBS), "first=1500")
    done = seep("check", "--baseline", file, trace, status=1)
    assert "+500 B/iter beyond the baseline" in done.stdout and blamed(done) == ["first_leak"]
    seep("check", "--baseline", file, "--max-growth", "600/iter", trace)


def test_a_mended_leak_does_not_excuse_another(build, file, trace):
    seep("check", "--write-baseline", file, "--", build(KNOBS), "first=1000")
    done = seep("check", "--baseline", file, record(trace, build(KNOBS), "second=1000"), status=1)
    assert blamed(done) == ["second_leak"]


def test_a_python_baseline_survives_moved_lines(file, tmp_path):
    script = tmp_path / "job.py"
    source = (PROGRAMS / "holders/objects.py").read_text()
    command = ("-o", tmp_path / "trace", "--force", "--", "/usr/bin/python3", script)
    script.write_text(source)
    seep("check", "--write-baseline", file, *command)
    script.write_text("import json\n\n" + source)
    seep("check", "--baseline", file, *command)
    script.write_text("more = []\n" + source.replace("mark(b", "more.append(bytes(9000)), mark(b"))
    done = seep("check", "--baseline", file, *command, status=1)
    assert done.stdout.count("GROWING") == 1 and "bytes(9000)" in done.stdout


def test_a_version_1_baseline_is_read(known, three):
    seep("check", "--baseline", VERSION_1, known)
    done = seep("check", "--baseline", VERSION_1, three, status=1)
    assert blamed(done) == ["copy_word", "second_leak"]


@pytest.mark.parametrize("saved", AS_SAVED)
def test_baselines_as_editors_save_them(known, file, saved):
    file.write_bytes(AS_SAVED[saved](VERSION_1.read_text()))
    seep("check", "--baseline", file, known)


@pytest.mark.parametrize(
    "text, line",
    [
        ("", 1),
        ("leak:main\n", 1),
        ("# newer\nseep baseline 3\n", 2),
        ("seep baseline 1\n\nat main\n", 3),
        ("seep baseline 1\nleak heap fast\n", 2),
        ("seep baseline 1\nleak heap 1,5/s\n  at main\n", 2),
        ("seep baseline 1\nleak hep 5/s\n  at main\n", 2),
        ("seep baseline 1\nleak heap 5/s\n  at main\n<<<<<<< HEAD\n", 4),
    ],
)
def test_malformed_baselines(known, file, text, line):
    file.write_text(text)
    one_line(seep("check", "--baseline", file, known, status=2), f"{file}:{line}:")


@pytest.mark.parametrize("option", ["--baseline", "--suppress"])
def test_unreadable_files(known, file, option):
    one_line(seep("check", option, file, known, status=2), file)
    one_line(seep("check", option, file.parent, known, status=2), file.parent)
    file.write_text("seep baseline 1\n", encoding="utf-16")
    one_line(seep("check", option, file, known, status=2), file, "UTF-8")


def entry(*lines, kind="Memcheck:Leak"):
    return "\n".join(["{", "    a name", f"    {kind}", *(f"    {line}" for line in lines), "}\n"])


def hidden_by(trace, file):
    left = {
        name for found in report(trace, "--suppress", file)["findings"] for name in functions(found)
    }
    return " ".join(sorted({"first_leak", "second_leak", "copy_word"} - left))


@pytest.mark.parametrize(
    "text, hidden",
    [
        ("leak:first", "first_leak"),
        ("leak:^leak", ""),
        ("leak:^s*_leak$", "second_leak"),
        ("leak:_leak$", "first_leak second_leak"),
        ("leak:first_lea?", ""),
        ("leak:gate/knobs.c", "copy_word first_leak second_leak"),
        ("leak:strdup", "copy_word"),
        (entry("fun:malloc", "fun:first_leak"), "first_leak"),
        (entry("fun:calloc", "fun:first_leak"), ""),
        (entry("fun:first_leak"), ""),
        (entry("fun:malloc", "fun:first"), ""),
        (entry("fun:?alloc", "fun:*_leak", "fun:step"), "first_leak second_leak"),
        (entry("fun:malloc", "...", "fun:main"), "copy_word first_leak"),
        (entry("fun:malloc", "fun:strdup"), "copy_word"),
        (entry("fun:malloc", "obj:*/libc.so*"), "copy_word"),
        (entry("...", f"src:knobs.c:{line_of(KNOBS, 'void second_leak')}"), "second_leak"),
        (entry("match-leak-kinds: definite,indirect", "fun:calloc"), "second_leak"),
        (entry("match-leak-kinds: none", "fun:calloc"), ""),
        (entry("write(buf)", "fun:*", kind="Memcheck:Param"), ""),
    ],
)
def test_what_a_suppression_matches(three, file, text, hidden):
    file.write_text(text)
    assert hidden_by(three, file) == hidden


@pytest.mark.parametrize(
    "source, level, arguments",
    [
        (KNOBS, "-O2", ["first=9", "second=9", "copied=1"]),
        ("holders/containers.cpp", "-O0", [20]),
        ("holders/containers.cpp", "-O2", [20]),
    ],
)
@pytest.mark.long(but=1)
def test_suppressions_that_valgrind_wrote(build, trace, file, source, level, arguments):
    program = build(source, level)
    flags = ("-q", "--leak-check=full", "--show-leak-kinds=all", "--gen-suppressions=all")
    log = execute("valgrind", *flags, program, *arguments).stderr
    file.write_text("".join(re.findall(r"^{$.*?^}\n", log, re.M | re.S)))
    record(trace, program, *arguments)
    seep("check", "--max-unfreed", "heap=0", trace, status=1)
    done = seep("check", "--max-unfreed", "heap=100kB", "--suppress", file, trace)
    assert "Unused" not in done.stdout


MIXED = "leak:first_leak\nleak:long_gone\n" + entry("fun:calloc") + entry("fun:valloc")


def test_unused_suppressions_are_listed(three, file, tmp_path):
    file.write_text(MIXED)
    done = seep("check", "--suppress", file, three, status=1)
    assert blamed(done) == ["copy_word"]
    assert re.findall(r"Unused suppression: (.*)", done.stdout) == [
        f"leak:long_gone ({file}:2)",
        f"a name ({file}:8)",
    ]
    (tmp_path / "more").write_text("leak:copy_word\n")
    both = ("--suppress", file, "--suppress", tmp_path / "more")
    seep("check", *both, "--max-growth", "0/iter", "--max-unfreed", 0, three)


@pytest.mark.parametrize("saved", AS_SAVED)
def test_suppressions_as_editors_save_them(three, file, saved):
    file.write_bytes(AS_SAVED[saved](MIXED))
    assert hidden_by(three, file) == "first_leak second_leak"


@pytest.mark.parametrize(
    "text, line",
    [
        ("leak:a\nfirst_leak\n", 2),
        ("leak:\n", 1),
        ("race:main\n", 1),
        ("\n{\nname\nMemcheck:Leak\nfun:malloc\n", 2),
        ("{\nname\nMemcheck:Leak\nfun:malloc\n" + entry("fun:malloc"), 1),
        ("{\nMemcheck:Leak\nfun:malloc\n}\n", 3),
        (entry("malloc"), 4),
        (entry(), 4),
        (entry("match-leak-kinds: some", "fun:malloc"), 4),
        ("}\n", 1),
    ],
)
def test_malformed_suppressions(three, file, text, line):
    file.write_text(text)
    one_line(seep("check", "--suppress", file, three, status=2), f"{file}:{line}:")


@pytest.mark.parametrize("kind", ["SizeMismatch", "AlignMismatch", "NotYetInvented"])
def test_other_kinds_of_error_are_skipped(known, tmp_path, kind):
    file = tmp_path / "file"
    file.write_text(f"{{\n name\n Memcheck:{kind}\n ...\n fun:first_leak\n}}\n")
    assert blamed(seep("check", "--suppress", file, known, status=1)) == ["first_leak"]


@pytest.mark.long
def test_files_of_200_000_lines(known, tmp_path):
    """In quadratic time these would take ten minutes, and the harness would give up."""
    file = tmp_path / "file"
    entry = "{{\n n{0}\n Memcheck:Leak\n ...\n fun:other_{0}\n}}\nleak:more_{0}\n"
    file.write_text("".join(map(entry.format, range(30_000))) + "leak:_leak$\nleak:^step$\n")
    assert "more unused suppressions" in seep("check", "--suppress", file, known).stdout
    seep("check", "--write-baseline", file, known)
    file.write_text(
        file.read_text() + "".join(map("leak heap 1/s\n at f{}\n".format, range(100_000)))
    )
    seep("check", "--baseline", file, known)


@pytest.mark.parametrize("option", ["--suppress", "--baseline"])
def test_a_file_past_the_limit_is_refused(known, option):
    one_line(seep("check", option, "/dev/zero", known, status=2), "64 MiB")
