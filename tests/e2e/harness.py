"""Builds test programs, runs them under seep, and reads the reports."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SEEP_BUILD", ROOT / "build"))
SEEP = BUILD / "seep"
SHIM = BUILD / "libseep.so"
# Traces are read by the build with ASan and UBSan, where `make test` has made one.
CHECKED = BUILD / "checked/seep" if (BUILD / "checked/seep").exists() else SEEP
PROGRAMS = ROOT / "tests/programs"
SANITIZER_STATUS = 99


def execute(*command, status=0, env=None, timeout=120, **options):
    """Runs a command to its end. `status` is what it must exit with; None for anything."""
    environment = {
        **os.environ,
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:detect_leaks=0",
        "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
        "DEBUGINFOD_URLS": "",
        **{name: str(value) for name, value in (env or {}).items()},
    }
    done = subprocess.run(
        [part if isinstance(part, bytes) else str(part) for part in command],
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        **options,
    )
    assert done.returncode != SANITIZER_STATUS, done.stderr
    assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
    return done


def seep(*arguments, **options):
    runs_command = arguments and (arguments[0] == "run" or "--" in arguments)
    return execute(SEEP if runs_command else CHECKED, *arguments, **options)


def compile_program(source, output, *flags, compilers=("cc", "c++")):
    """`source` is a path, relative to tests/programs unless it is absolute."""
    source = PROGRAMS / source
    compiler = compilers[source.suffix == ".cpp"]
    execute(compiler, "-O2", "-g", "-pthread", f"-I{ROOT}/include", source, "-o", output, *flags)
    return output


def record(trace, *command, flags=(), **options):
    seep("run", "-q", "-o", trace, *flags, "--", *command, **options)
    return trace


def report(trace, *flags, **options):
    return json.loads(seep("report", "--json", *flags, trace, **options).stdout)


def functions(entry):
    """The function names in a site's or a finding's stack, innermost first."""
    return [(frame["function"] or "").split("(")[0] for frame in entry["stack"]]


def sites(result, function=None, domain=None):
    return [
        site
        for process in result["processes"]
        for site in process["sites"]
        if domain in (None, site["domain"]) and (not function or function in functions(site))
    ]


def live_bytes(result, function=None, domain=None):
    return sum(site["live_bytes"] for site in sites(result, function, domain))


def growing(result, function=None):
    return [
        finding
        for finding in result["findings"]
        if finding["verdict"] == "growing" and (not function or function in functions(finding))
    ]


def line_of(source, marker):
    """The number of the one line that holds `marker`, so that tests survive edits."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if marker in line)
    return number


def one_line(done, *words):
    """Asserts that a refusal is a single line on stderr that has all the words."""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert all(str(word) in done.stderr for word in words), done.stderr
