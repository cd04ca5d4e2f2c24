"""What attaching costs: the pause, recording, and a shim that sleeps. ROUNDS sets the repeats."""

import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BUILD, HERE, SEEP, side_by_side, table

ROUNDS = int(os.environ.get("ROUNDS", 15))
LIBRARIES = 200
SQLITE = ["sqlite3", ":memory:", ".shell echo; read go", f".read '{HERE / 'tables.sql'}'"]
START = (
    "import runpy, sys; print(flush=True); input(); runpy.run_path(sys.argv[1], None, '__main__')"
)
WORKLOADS = {"sqlite": SQLITE, "pyobjects": [sys.executable, "-c", START, HERE / "pyparse.py"]}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def spread(values, unit):
    low, median, high = statistics.quantiles(values)
    digits = 1 if unit == " ms" else 3
    return f"{median:.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"


def pauses(folder):
    """Copies of SQLite's library stand for libraries of an ordinary size."""
    original = next(Path("/usr/lib").glob("*/libsqlite3.so.0"))
    copies = [shutil.copy(original, folder / f"lib{number}.so") for number in range(LIBRARIES)]
    rows = {"Not attached": [], "The first attach": [], "A later one": []}
    for _ in range(ROUNDS):
        with subprocess.Popen([BUILD / "bench/libraries", *copies], **PIPES) as process:
            process.stdout.readline()
            attach = [SEEP, "attach", "-q", "--force", "-o", folder / "trace", "--for", "100ms"]
            for name, stalls in rows.items():
                command = (
                    ["sleep", "0.2"] if name == "Not attached" else [*attach, str(process.pid)]
                )
                subprocess.run(command, check=True)
                process.send_signal(signal.SIGUSR1)
                stalls.append(float(process.stdout.readline()))
            process.kill()
    return [[name, spread(stalls, " ms"), f"{max(stalls):.1f} ms"] for name, stalls in rows.items()]


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def drive(way, folder, command):
    """Runs a workload, which waits for a line before it works. seep's own CPU time counts, but for
    the attach that is over by then."""
    options = ["-q", "--force", "-o", f"{folder}/{way}"]
    waiting = ["env", f"LD_PRELOAD={BUILD / 'libseep.so'}", "SEEP_START=later"]
    prefix = {"run": [SEEP, "run", *options, "--"], "dormant": waiting}.get(way, [])
    with subprocess.Popen([*prefix, *command], **PIPES) as process:
        process.stdout.readline()
        attach = [SEEP, "attach", *options, str(process.pid)]
        if way == "released":
            subprocess.run([*attach, "--for", "1ms"], check=True)
        recorder = subprocess.Popen(attach) if way == "attached" else None
        while recorder and ".seep" not in Path(f"/proc/{process.pid}/maps").read_text():
            subprocess.run(["sleep", "0.01"])
        before = children_cpu()
        process.communicate("\n")
        if recorder:
            recorder.wait()
    Path(f"{folder}/{way}.cpu").write_text(str(children_cpu() - before))


def ratios(folder, command, way, base):
    found = []
    for _ in range(ROUNDS):
        side_by_side(*[([sys.executable, __file__, one, folder, *command],) for one in (way, base)])
        found.append(
            float((folder / f"{way}.cpu").read_text()) / float((folder / f"{base}.cpu").read_text())
        )
    return spread(found, "x")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        heads = ["", "Longest stall, median (quartiles)", "Worst"]
        table(f"A process with {LIBRARIES} libraries", heads, pauses(folder))
        pairs = ("attached", "run"), ("dormant", "native"), ("released", "native")
        rows = [
            [f"{way} over {base}", *(ratios(folder, one, way, base) for one in WORKLOADS.values())]
            for way, base in pairs
        ]
        table("CPU time, median (quartiles)", ["", *WORKLOADS], rows)


if __name__ == "__main__":
    drive(sys.argv[1], sys.argv[2], sys.argv[3:]) if sys.argv[1:] else main()
