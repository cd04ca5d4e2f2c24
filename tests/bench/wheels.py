"""What `seep run` costs the fixed jobs of tests/wheels."""

import os
import statistics
import sys
import tempfile

from measure import HERE, SEEP, side_by_side, table

sys.path += [str(HERE.parent / name) for name in ("e2e", "real", "wheels")]
from wheel_python import JOBS, python  # noqa: E402

ROUNDS = int(os.environ.get("ROUNDS", 5))
TOOLS = {"seep run": [], "seep run --light": ["--light"], "--sample 512KiB": ["--sample", "512KiB"]}


def ratio(name, flags):
    command = [python(), JOBS, name, "fixed"]
    with tempfile.TemporaryDirectory() as folder:
        recorded = [SEEP, "run", *flags, "-o", "trace", "--", *command]
        native, own = side_by_side((command, {}), (recorded, {}, folder))
    return own.cpu / native.cpu


def cell(name, flags):
    return f"{statistics.median(ratio(name, flags) for _ in range(ROUNDS)):.2f}x"


table(
    "CPU time over native",
    ["Job", *TOOLS],
    [
        [name, *(cell(name, flags) for flags in TOOLS.values())]
        for name in ("pyarrow", "polars", "duckdb")
    ],
)
