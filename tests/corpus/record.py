"""Records cases of the corpus into a folder. Those that it has already are skipped. Needs root.

It works in namespaces of its own, so that no trace has this machine's name or one of its paths.
"""

import argparse
import contextlib
import fnmatch
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import CASES, ROOT
from harness import BUILD

INSIDE = Path("/srv")
ENTER = """hostname host; mount -t tmpfs none /srv
    for place in seep build cache corpus; do mkdir "/srv/$place"; mount --bind "$1" "/srv/$place"; shift; done
    cd /srv/corpus; exec "$@" """
# These mostly sleep, so several at once still leave the machine idle.
AT_ONCE = {"scenes": 3, "phases": 3}


def enter_namespaces(folder):
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "seep-cases/corpus"
    for place in (cache, folder):
        place.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        SEEP_BUILD="/srv/build",
        XDG_CACHE_HOME="/srv/cache",
        HOME="/srv/cache",
        PATH="/usr/bin:/usr/sbin:/usr/local/bin",
    )
    again = [sys.executable, "-B", INSIDE / "seep/tests/corpus/record.py", *sys.argv[1:]]
    os.execvp(
        "unshare", ["unshare", "-mu", "sh", "-ec", ENTER, "sh", ROOT, BUILD, cache, folder, *again]
    )


@contextlib.contextmanager
def busy_loops(count):
    loops = [
        subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]) for _ in range(count)
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()


def record_one(name, load, seed):
    """Returns whether the trace is there."""
    trace = INSIDE / "corpus" / f"{name}.{load}.{seed}"
    if trace.exists():
        return True
    scratch = trace.with_name(f"work-{trace.name}")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        CASES[name].record(scratch, seed)
        (scratch / "trace").rename(trace)
    except (AssertionError, OSError, subprocess.TimeoutExpired) as error:
        print(f"{trace.name} could not be recorded: {error!r:.600}", file=sys.stderr)
    shutil.rmtree(scratch)
    return trace.exists()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'field/*'")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--load", choices=["idle", "busy"], action="append")
    parser.add_argument("--loops", type=int, default=os.cpu_count(), help="that make it busy")
    options = parser.parse_intermixed_args()
    if ROOT != INSIDE / "seep":
        enter_namespaces(options.folder.resolve())

    names = [
        name for name in CASES if any(fnmatch.fnmatch(name, each) for each in options.patterns)
    ]
    results = []
    for load in options.load or ["idle", "busy"]:
        with busy_loops(options.loops if load == "busy" else 0):
            for group in dict.fromkeys(name.split("/")[0] for name in names):
                first, *others = (
                    (name, load, seed + 1)
                    for name in names
                    if name.startswith(f"{group}/")
                    for seed in range(options.seeds)
                )
                results.append(record_one(*first))  # alone, as it may build the program
                with ThreadPoolExecutor(AT_ONCE.get(group, 1)) as pool:
                    results += pool.map(lambda job: record_one(*job), others)
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
