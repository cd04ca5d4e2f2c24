"""What seep costs a PyTorch training step, and what its report costs with marks and without.

Usage: training.py PYTHON. It uses a GPU if that interpreter's PyTorch finds one."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from measure import HERE, SEEP, measure, megabytes, on_one_processor, table

ROUNDS = int(os.environ.get("ROUNDS", 5))
PYTHON = sys.argv[1]
LOOP = [PYTHON, "-B", HERE.parent / "gpu/loops.py", "torch_graph"]
PROBE = "import torch; print('cuda' if torch.cuda.is_available() else 'cpu')"


def step_seconds(*prefix, mode="fixed", **variables):
    command = [*prefix, *LOOP, mode, "400"]
    output = subprocess.check_output(command, env={**os.environ, **variables})
    return json.loads(output.splitlines()[-1])["cpu_seconds" if is_on_cpu() else "seconds"]


def is_on_cpu():
    return os.environ["DEVICE"] == "cpu"


def one_round(prefixes):
    """On the CPU the runs go side by side. A GPU is timed by the clock, so there they take turns."""
    if not is_on_cpu():
        return [step_seconds(*prefix) for prefix in prefixes]
    with on_one_processor(), ThreadPoolExecutor(len(prefixes)) as pool:
        return list(pool.map(lambda prefix: step_seconds(*prefix), prefixes))


def recording(trace, *flags):
    return SEEP, "run", "-q", "--force", *flags, "-o", trace, "--"


def compare_steps(trace):
    tools = {"native": (), "seep run --light": recording(f"{trace}-light", "--light")}
    tools["seep run"] = recording(trace)
    rounds = [one_round(tools.values()) for _ in range(ROUNDS)]
    rows = []
    for index, name in enumerate(tools):
        ratios = sorted(times[index] / times[0] for times in rounds)
        seconds = statistics.median(times[index] for times in rounds)
        spread = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        rows.append([name, f"{seconds * 1e3:.1f} ms", spread])
    table(
        f"A training step on {os.environ['DEVICE']}",
        ["Run", "Time", "Over native"],
        rows,
    )


def compare_reports(trace):
    rows = []
    for name, marks in ("with marks", "1"), ("without", "0"):
        step_seconds(*recording(trace), mode="leaky", MARKS=marks)
        costs = [measure([SEEP, "report", trace]) for _ in range(ROUNDS)]
        cost = sorted(costs, key=lambda cost: cost.wall)[ROUNDS // 2]
        rows.append([name, f"{cost.wall:.1f} s", megabytes(cost.memory)])
    table("The report on a retained graph", ["Trace", "Time", "Memory"], rows)


probe = subprocess.run([PYTHON, "-c", PROBE], capture_output=True, text=True)
if probe.returncode:
    print(f"skipped: {PYTHON} has no PyTorch")
    sys.exit()
os.environ["DEVICE"] = probe.stdout.strip()
with tempfile.TemporaryDirectory() as folder:
    compare_steps(f"{folder}/trace")
    compare_reports(f"{folder}/trace")
