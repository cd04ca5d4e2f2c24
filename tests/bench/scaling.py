"""How the cost of recording changes with threads and calls, and what it adds to a start."""

import tempfile
from statistics import median

from measure import BUILD, measure, megabytes, preloaded, side_by_side, size_of, table

CHURN = BUILD / "bench/churn"
ROUNDS, CALLS, STARTS, REOPENS = 9, 32_000_000, 200, 500_000


def least(command, rounds=ROUNDS):
    """The cheapest native run, the cheapest recorded one, and the size of a trace."""
    native, recorded = [], []
    for _ in range(rounds):
        native.append(measure(command))
        with tempfile.TemporaryDirectory() as trace:
            recorded.append(measure(command, preloaded(trace)))
            size = size_of(trace)
    return *(min(costs, key=lambda cost: cost.cpu) for costs in (native, recorded)), size


rows = []
for threads in 8, 64:
    ratios = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as trace:
            many = [CHURN, CALLS // threads, threads]
            one, recorded = (
                measure([CHURN, CALLS], preloaded(trace)),
                measure(many, preloaded(trace)),
            )
        ratios.append(recorded.cpu / one.cpu)
    rows.append(
        [threads, f"{median(ratios):.2f}x", megabytes(recorded.memory - measure(many).memory)]
    )
heads = ["Threads", "CPU time over one thread's", "Added memory"]
table(f"churn, recorded, {CALLS:,} calls in all", heads, rows)

rows = [[f"{n:,}", f"{least([CHURN, n], 1)[2] / n:.2f}"] for n in (5_000_000, 50_000_000)]
table("churn's trace", ["Calls of malloc", "Bytes for each"], rows)

native, recorded, _ = least(["sh", "-c", f"for i in $(seq {STARTS}); do /bin/true; done"])
print(f"\nAdded to a fork and exec: {(recorded.wall - native.wall) / STARTS * 1000:.1f} ms")

costs = []
for _ in range(ROUNDS):
    with tempfile.TemporaryDirectory() as trace:
        command = [BUILD / "bench/reopen", REOPENS]
        costs.append(side_by_side([command], [command, preloaded(trace)]))
ratio = median(recorded.cpu / native.cpu for native, recorded in costs)
added = median(recorded.cpu - native.cpu for native, recorded in costs) / REOPENS
print(f"A loop of open and close: {ratio:.2f}x, or {added * 1e9:.0f} ns more for each pair")
