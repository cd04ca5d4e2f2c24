"""What a report on a long job costs, and on one a tenth as long."""

import tempfile

from measure import BUILD, SEEP, measure, megabytes, preloaded, size_of, table

rows = []
for processes, calls, live in (20, 10**8, 10**6), (200, 10**9, 10**7):
    with tempfile.TemporaryDirectory() as trace:
        measure([BUILD / "bench/workers", processes, calls, live], preloaded(trace), seconds=900)
        costs = [measure([SEEP, "report", trace], seconds=900) for _ in range(5)]
        cost = sorted(costs, key=lambda cost: cost.cpu)[2]
        sizes = [processes, f"{calls:,}", f"{live:,}", megabytes(size_of(trace))]
        rows.append([*sizes, f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", megabytes(cost.memory)])
heads = ["Processes", "Calls", "Live blocks", "Trace", "Time", "CPU time", "Memory"]
table("seep report", heads, rows)
