"""What `seep run` costs the fixed programs of tests/field. Usage: field.py [CASE...]"""

import os
import statistics
import sys
import tempfile

from measure import HERE, SEEP, side_by_side, table

sys.path += [str(HERE.parent / "e2e"), str(HERE.parent / "field")]
from field_cases import CASES, command_of  # noqa: E402

ROUNDS = int(os.environ.get("ROUNDS", 3))
TOOLS = {"seep run": [], "seep run --python-objects": ["--python-objects"]}


def ratio(name, flags):
    command, env = command_of(name, "fixed")
    command.append(CASES[name]["iterations"])
    with tempfile.TemporaryDirectory() as folder:
        recorded = [SEEP, "run", *flags, "-o", "trace", "--", *command]
        native, own = side_by_side((command, env), (recorded, env, folder))
    return own.cpu / native.cpu


rows = {
    name: [statistics.median(ratio(name, flags) for _ in range(ROUNDS)) for flags in TOOLS.values()]
    for name in sys.argv[1:] or CASES
}
rows["Geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values())]
table(
    "CPU time over native",
    ["Case", *TOOLS],
    [[name, *(f"{each:.2f}x" for each in ratios)] for name, ratios in rows.items()],
)
