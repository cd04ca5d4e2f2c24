"""How long a holders snapshot stops a program, as the program itself sees it.

Usage: pause.py BUILD_FOLDER [RUNS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEAPS = [(100_000, 1000), (1_000_000, 1000), (100_000, 10_000), (10_000_000, 100)]


def measure(build: Path, blocks: int, size: int) -> tuple[float, float]:
    """The pause, and the whole snapshot with the reading and analysis around it."""
    with tempfile.TemporaryDirectory() as trace:
        env = {"LD_PRELOAD": str(build / "libseep.so"), "SEEP_OUT": trace, "SEEP_HOLDERS": "1"}
        with subprocess.Popen(
            [build / "bench/pause", str(blocks), str(size)],
            env={**os.environ, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as program:
            program.stdout.readline()
            time.sleep(0.2)
            start = time.monotonic()
            subprocess.run([build / "seep", "snapshot", trace], check=True, capture_output=True)
            whole = time.monotonic() - start
            pause = float(program.communicate()[0])
        report = subprocess.check_output([build / "seep", "report", "--json", trace])
        assert json.loads(report)["processes"][0]["lost_bytes"] == 0
    return pause, whole


def main() -> None:
    build, runs = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 5
    print("| Blocks | Heap | Pause, median | Least to most | Whole snapshot, median |")
    print("|---|---|---|---|---|")
    for blocks, size in HEAPS:
        pauses, wholes = zip(*(measure(build, blocks, size) for _ in range(runs)))
        print(
            f"| {blocks:,} | {blocks * size / 1e9:g} GB | {statistics.median(pauses):.2f} s "
            f"| {min(pauses):.2f} to {max(pauses):.2f} s | {statistics.median(wholes):.2f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
