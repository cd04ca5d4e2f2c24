"""How long snapshots stall a program, as it sees that itself, beside a plain fork of its heap.

Usage: snapshots.py [run|attach]...
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import BUILD, HERE, SEEP, megabytes, table

PROGRAM = BUILD / "bench/stalls"
# Each has about so many live blocks.
CASES = {
    "10,000,000 blocks": ([PROGRAM, 10_000_000, 0, 25], 10_000_000),
    "100,000 blocks, 256 threads": ([PROGRAM, 100_000, 256, 5], 100_000),
    "3,000,000 dicts in Python": ([sys.executable, HERE / "stalls.py", 3_000_000, 25], 12_000_000),
}


def start(*command):
    pipe = subprocess.PIPE
    return subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True)


def peak_of_seep(session):
    """The largest resident peak among the processes of a session that run `seep`, in bytes."""
    peak = 0
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == session and (folder / "exe").samefile(SEEP):
                status = (folder / "status").read_text()
                peak = max(peak, 1024 * int(status.split("VmHWM:")[1].split()[0]))
        except (OSError, IndexError):
            continue
    return peak


def measure(how, command, trace):
    if how == "run":
        program = seep = start(SEEP, "run", "-q", "-o", trace, "--", *command)
        program.stdout.readline()
    else:
        program = start(*command)
        program.stdout.readline()
        seep = start(SEEP, "attach", "-q", "--alone", "-o", trace, program.pid)
        time.sleep(1)  # loading the shim is not measured here
    print(file=program.stdin, flush=True)
    peak = 0
    while seep.poll() is None:
        peak = max(peak, peak_of_seep(os.getsid(0)))
        time.sleep(0.1)
    return (*map(float, program.communicate()[0].split()), peak)


for how in sys.argv[1:] or ["run", "attach"]:
    rows = []
    for name, (command, blocks) in CASES.items():
        with tempfile.TemporaryDirectory() as trace:
            stall, fork, peak = measure(how, command, trace)
            leaks = json.loads(subprocess.check_output([SEEP, "report", "--json", trace]))["leaks"]
        roots = [leak["held_by"][-1]["root"] for leak in leaks if leak.get("held_by")]
        holder = next((root for root in roots if root.endswith("replies")), "not found")
        memory = f"{megabytes(peak)}, {peak / blocks:.0f} B a block"
        rows.append([name, f"{stall * 1000:.0f} ms", f"{fork * 1000:.0f} ms", holder, memory])
    table(f"seep {how}", ["Heap", "Longest stall", "A fork", "Holder", "seep's memory"], rows)
