"""The time and the memory that `seep inspect` takes, for heaps of several sizes."""

import os
import subprocess
import time

from measure import BUILD, SEEP, megabytes, table

rows = []
for blocks in 1_000_000, 3_000_000, 10_000_000:
    command = [str(part) for part in (BUILD / "bench/stalls", blocks, 0, 0)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        start = time.monotonic()
        seep = subprocess.Popen([SEEP, "inspect", str(program.pid)], stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(seep.pid, 0)
        assert status == 0
        seconds = time.monotonic() - start
        program.kill()
    rows.append([f"{blocks:,}", f"{seconds:.1f} s", megabytes(1024 * used.ru_maxrss)])
table("seep inspect", ["Blocks", "Time", "Peak memory"], rows)
