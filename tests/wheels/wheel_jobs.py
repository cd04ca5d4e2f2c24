"""Data jobs on wheels that bring their own allocators. Usage: wheel_jobs.py NAME leaky|fixed

Each prints the bytes that its library says it holds, or 0 if it cannot say.
"""

import ctypes
import sys

ROWS, BATCHES = 50_000, 200
leaks = sys.argv[2] == "leaky"
results = []


def pyarrow():
    import pyarrow
    import pyarrow.compute

    prices = pyarrow.array(range(ROWS), pyarrow.float64())
    for batch in range(BATCHES):
        scaled = pyarrow.compute.multiply(prices, float(batch))
        pyarrow.table({"a": prices, "b": scaled}).sort_by("b")
        if leaks:
            results.append(scaled)  # pyarrow keeps
    del prices, scaled
    return pyarrow.total_allocated_bytes()


def polars():
    import polars

    table = polars.DataFrame({"key": range(ROWS)}).with_columns(group=polars.col("key") % 100)
    for batch in range(BATCHES):
        scaled = table.with_columns(value=polars.col("key") * (batch + 2))
        scaled.group_by("group").agg(polars.col("value").sum())
        if leaks:
            results.append(scaled["value"])  # polars keeps
    return sum(column.estimated_size() for column in results)


def duckdb():
    import duckdb

    results.append(base := duckdb.connect())
    for batch in range(BATCHES):
        base.execute(f"create table t{batch} as from range({2 * ROWS})")  # duckdb keeps
        if not leaks:
            base.execute(f"drop table t{batch}")
    return base.execute("select sum(memory_usage_bytes) from duckdb_memory()").fetchone()[0]


def pandas():
    import pandas

    names = pandas.Series([f"customer {number}" for number in range(ROWS // 5)])
    for batch in range(BATCHES):
        labels = names.str.upper() + f" of batch {batch}"
        if leaks:
            results.append(labels)  # pandas keeps
    return 0


print(globals()[sys.argv[1]](), flush=True)
ctypes.CDLL(None)._exit(0)  # before Python frees what was kept
