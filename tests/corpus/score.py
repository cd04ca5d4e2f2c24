"""Judges each trace of a corpus, and compares that with the truth. It starts no program of a case.

Exits with 1 if a trace is wrong that known.txt does not list.
"""

import argparse
import fnmatch
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import HERE, case_of, sysroot_of, traces_in, unpack_stored
from harness import SEEP, execute

RATE_TOLERANCE = 0.25
COMMANDS = {
    "check": ["check"],
    "budgets": ["check", "--max-growth", "1kB/s", "--max-peak", "10MB", "--max-lost", "0"],
    "report": ["report"],
    "json": ["report", "--json"],
    "peak": ["report", "--at", "peak"],
    "html": ["report", "--html", "-"],
    "massif": ["export", "--format", "massif", "-o", "-"],
    "folded": ["export", "--format", "folded", "-o", "-"],
}


def is_known(name):
    lines = (
        line.partition("#")[0].strip() for line in (HERE / "known.txt").read_text().splitlines()
    )
    return any(line and fnmatch.fnmatch(name, line) for line in lines)


def run(command, trace, seep):
    return execute(
        seep,
        *COMMANDS[command],
        *sysroot_of(trace),
        trace.name,
        cwd=trace.parent,
        status=None,
        timeout=900,
    )


def fault_of(name, trace, seep=SEEP):
    """What is wrong with seep's answer, or None."""
    case, status = case_of(name), run("check", trace, seep).returncode
    if status not in case.owed:
        return f"exit {status}, and not {' or '.join(map(str, sorted(case.owed)))}"
    if not case.bytes_per_iteration:
        return None
    leak = json.loads(run("json", trace, seep).stdout)["leaks"][0]
    rate, file = leak["bytes_per_iteration"], (leak["at"] or {}).get("file") or ""
    if case.file and not file.endswith(case.file):
        return f"its first leak is in {file or 'no file'}"
    if not rate or abs(rate / case.bytes_per_iteration - 1) > RATE_TOLERANCE:
        return f"{rate and round(rate)} bytes an iteration, and not {case.bytes_per_iteration}"
    return None


def write_outputs(name, trace, folder):
    (folder / name).mkdir(parents=True, exist_ok=True)
    for command in COMMANDS:
        done = run(command, trace, SEEP)
        (folder / name / command).write_text(
            f"{done.stdout}{done.stderr}exit {done.returncode}\n", errors="surrogateescape"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="by default, the repository's corpus")
    parser.add_argument(
        "--outputs", type=Path, help="also keep what each command prints, for diff -r"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        traces = (
            traces_in(options.folder.resolve()) if options.folder else unpack_stored(Path(scratch))
        )
        faults = dict(zip(traces, pool.map(fault_of, traces, traces.values())))
        if options.outputs:
            list(pool.map(lambda name: write_outputs(name, traces[name], options.outputs), traces))
    for name, fault in faults.items():
        if fault or is_known(name):
            print(
                f"{'mended' if not fault else 'known ' if is_known(name) else 'WRONG '}  {name}: {fault or 'right'}"
            )
    wrong = [name for name, fault in faults.items() if fault]
    new = [name for name in wrong if not is_known(name)]
    print(
        f"{len(traces) - len(wrong)} of {len(traces)} right; {len(wrong) - len(new)} known to be wrong"
    )
    return bool(new) or not traces


if __name__ == "__main__":
    sys.exit(main())
