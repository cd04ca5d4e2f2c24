"""Runs a command under caps on time and memory, and says what it cost."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("SEEP_BUILD", HERE.parents[1] / "build"))
SEEP = BUILD / "seep"
MEMORY_CAP = 4 << 30


class Failed(Exception):
    pass


@dataclass
class Cost:
    cpu: float  # seconds, of all its processes
    wall: float
    memory: int  # the peak resident bytes of its largest process


def measure(command, env=None, folder=None, seconds=120):
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as errors:
        start = time.monotonic()
        # A child of this interpreter would inherit its peak; a child of `time` does not.
        child = subprocess.Popen(
            ["prlimit", f"--data={MEMORY_CAP}", "time", "-q", "-f%M", "-o", peak.name, "env"]
            + [f"{name}={value}" for name, value in (env or {}).items()]
            + [str(part) for part in command],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
        timer = threading.Timer(seconds, os.killpg, [child.pid, signal.SIGKILL])
        timer.start()
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        timer.cancel()
        errors.seek(0)
        if b"bad_alloc" in errors.read():
            raise Failed(f"over {MEMORY_CAP >> 30} GiB")
        if child.returncode:
            status = os.waitstatus_to_exitcode(child.returncode)
            cause = signal.Signals(status - 128).name if status > 128 else f"status {status}"
            raise Failed(f"over {seconds} s" if wall >= seconds else cause)
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(peak.read()) * 1024)


@contextmanager
def on_one_processor():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def side_by_side(*runs):
    """Measures each (command, env, folder) at the same time, all on one processor. A shared
    machine's speed drifts by the second; this way the runs take turns by the millisecond."""
    with on_one_processor(), ThreadPoolExecutor(len(runs)) as pool:
        return list(pool.map(lambda run: measure(*run), runs))


def preloaded(trace, **more):
    return {"LD_PRELOAD": BUILD / "libseep.so", "SEEP_OUT": trace, **more}


def size_of(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def megabytes(size):
    return f"{size / 1e6:.1f} MB"


def table(title, heads, rows):
    """Prints Markdown, so that the docs can take it as it is."""
    print(f"\n{title}\n")
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
