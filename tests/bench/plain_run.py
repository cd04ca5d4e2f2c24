"""What the default `seep run` costs over `--light`, with the two side by side."""

import statistics
import tempfile

from measure import BUILD, HERE, SEEP, side_by_side, table

ROUNDS = 15
WORKLOADS = {
    "sqlite": ["sqlite3", ":memory:", f".read '{HERE / 'tables.sql'}'"],
    "churn": [BUILD / "bench/churn"],
}


def ratio(command):
    with tempfile.TemporaryDirectory() as folder:
        light, default = side_by_side(
            ([SEEP, "run", "--light", "-o", "light", "--", *command], {}, folder),
            ([SEEP, "run", "-o", "default", "--", *command], {}, folder),
        )
    return default.cpu / light.cpu


rows = []
for name, command in WORKLOADS.items():
    low, median, high = statistics.quantiles(ratio(command) for _ in range(ROUNDS))
    rows.append([name, f"{median:.2f}x ({low:.2f} to {high:.2f})"])
table("seep run", ["Workload", "CPU time over --light"], rows)
