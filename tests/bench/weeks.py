"""Redis under redis-benchmark with `seep run --keep 100MB`:  weeks.py [MINUTES]

Each minute, it prints what the trace and seep take, and how long a report does. At the end it
compares throughput and latency with a native Redis, in alternating rounds.
"""

import contextlib
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEP = Path(os.environ.get("SEEP_BUILD", "build")).resolve() / "seep"
MB = 1e6
ROUNDS, REQUESTS_IN_ROUND = 9, 100_000


@contextlib.contextmanager
def redis(socket, *prefix):
    options = "--port", "0", "--unixsocket", socket, "--save", "", "--appendonly", "no"
    with subprocess.Popen([*prefix, "redis-server", *options], stdout=subprocess.DEVNULL) as server:
        try:
            while not socket.exists():
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


def load(socket, *options):
    return ["redis-benchmark", "-s", socket, "-r", "100000", "-d", "100", "--csv", *options]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def disk_bytes(trace):
    total = 0
    for entry in os.scandir(trace):
        with contextlib.suppress(FileNotFoundError):
            total += entry.stat().st_blocks * 512
    return total


def timed_report(trace):
    """Its CPU time and its verdict. The load would stretch the time on the clock."""
    before = os.times()
    text = subprocess.run([SEEP, "report", trace], capture_output=True, text=True, check=True)
    after = os.times()
    seconds = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return seconds, text.stdout.splitlines()[2][:40] + " " * bool(text.stderr) + text.stderr.strip()


def watch_minutes(minutes, trace, run):
    compactor, watcher, server, *_ = (
        Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    )
    print("minute  written  most disk  most memory  report CPU  compactor CPU  Redis CPU")
    start = time.monotonic()
    for minute in range(1, minutes + 1):
        disk = memory = 0
        while time.monotonic() < start + 60 * minute:
            disk = max(disk, disk_bytes(trace))
            memory = max(memory, sum(map(resident, (run.pid, compactor, watcher))))
            time.sleep(0.1)
        written = sum(file.stat().st_size for file in trace.glob("*.seep"))
        seconds, verdict = timed_report(trace)
        print(
            f"{minute:6} {written / MB:5.0f} MB {disk / MB:7.1f} MB {memory / MB:9.1f} MB"
            f" {seconds:9.2f} s {cpu_seconds(compactor):9.1f} s {cpu_seconds(server):8.1f} s  {verdict}",
            flush=True,
        )


def one_round(socket):
    """Requests per second and the 99th percentile in ms, of SET."""
    command = load(socket, "-t", "set", "-n", str(REQUESTS_IN_ROUND))
    (row,) = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return float(row["rps"]), float(row["p99_latency_ms"])


def compare(native, traced):
    one_round(native)
    rounds = [(one_round(native), one_round(traced)) for _ in range(ROUNDS)]
    for index, name in enumerate(("requests per second", "99th percentile in ms")):
        ratios = [ours[index] / theirs[index] for theirs, ours in rounds]
        low, middle, high = statistics.quantiles(ratios)
        usual = statistics.median(theirs[index] for theirs, _ in rounds)
        print(f"{name}: {middle:.2f}x ({low:.2f} to {high:.2f}) of {usual:g}")


def main():
    with tempfile.TemporaryDirectory() as name:
        trace, traced, native = (Path(name) / part for part in ("trace", "traced", "native"))
        with redis(traced, SEEP, "run", "-q", "--keep", "100MB", "-o", trace, "--") as run:
            with subprocess.Popen(
                load(traced, "-t", "set,get", "-l"), stdout=subprocess.DEVNULL
            ) as client:
                try:
                    watch_minutes(int(sys.argv[1]) if sys.argv[1:] else 60, trace, run)
                finally:
                    client.terminate()
            with redis(native):
                compare(native, traced)


if __name__ == "__main__":
    main()
