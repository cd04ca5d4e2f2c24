"""What recording costs, beside other tools. Usage: overhead.py [WORKLOAD...]

ROUNDS in the environment sets how often native and seep run; PEER_ROUNDS, the others."""

import os
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from measure import BUILD, HERE, SEEP, Failed, measure, megabytes, preloaded, size_of, table

ROUNDS = int(os.environ.get("ROUNDS", 31))
PEER_ROUNDS = int(os.environ.get("PEER_ROUNDS", 3))
PYTHON = BUILD / "bench/venv/bin/python"
WORKLOADS = {
    "sqlite": (["sqlite3", ":memory:", f".read '{HERE / 'tables.sql'}'"], {}),
    "pyparse": ([PYTHON, HERE / "pyparse.py"], {"PYTHONMALLOC": "malloc"}),
    "churn": ([BUILD / "bench/churn"], {}),
}


@dataclass
class Tool:
    name: str
    prefix: list = field(default_factory=list)
    env: dict = field(default_factory=dict)
    report: str = ""  # a shell command, run in the output's folder; $0 is the program
    rounds: int = PEER_ROUNDS
    python_only: bool = False


SEEP_REPORT = f"'{SEEP}' report trace"
TOOLS = [
    Tool("native", rounds=ROUNDS),
    Tool("seep", env=preloaded("trace"), report=SEEP_REPORT, rounds=ROUNDS),
    Tool(
        "seep --sample 512KiB",
        env=preloaded("trace", SEEP_SAMPLE="512KiB"),
        report=SEEP_REPORT,
        rounds=ROUNDS,
    ),
    Tool(
        "seep --unwind libunwind",
        env=preloaded("trace", SEEP_UNWIND="libunwind"),
        report=SEEP_REPORT,
    ),
    Tool("heaptrack", ["heaptrack", "-o", "out"], report="heaptrack_print out.*"),
    Tool("massif", ["valgrind", "--tool=massif", "--massif-out-file=out"], report="ms_print out"),
    Tool(
        "memray --native",
        [PYTHON, "-m", "memray", "run", "--native", "-o", "out"],
        report=f"'{PYTHON}' -m memray summary out",
        python_only=True,
    ),
    Tool("LeakSanitizer", env={"LD_PRELOAD": "liblsan.so.0", "LSAN_OPTIONS": "exitcode=0"}),
    Tool(
        "jemalloc profiler",
        env={"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": "prof:true,prof_final:true"},
        report='jeprof --text "$(command -v "$0")" jeprof.*',
    ),
]


@dataclass
class Result:
    costs: list = field(default_factory=list)
    failure: str = ""
    output: str = "-"
    report: str = "-"

    def median(self, what):
        return statistics.median(getattr(cost, what) for cost in self.costs)

    def ratio(self, native):
        """A shared machine's speed drifts, so each run is compared with the native one of its round."""
        ratios = [own.cpu / plain.cpu for own, plain in zip(self.costs, native.costs, strict=False)]
        if len(ratios) < 8:
            return f"{statistics.median(ratios):.1f}x"
        low, median, high = statistics.quantiles(ratios)
        return f"{median:.2f}x ({low:.2f} to {high:.2f})"


def run_once(tool, command, env, result):
    with tempfile.TemporaryDirectory() as folder:
        arguments = command[1:] if tool.python_only else command
        try:
            result.costs.append(measure([*tool.prefix, *arguments], {**env, **tool.env}, folder))
        except Failed as failure:
            result.failure = f"failed: {failure}"
            return
        if len(result.costs) > 1 or not tool.report:
            return
        result.output = megabytes(size_of(folder))
        report = ["sh", "-c", tool.report, command[0]]
        try:
            result.report = f"{measure(report, folder=folder).wall:.1f} s"
        except Failed as failure:
            result.report = f"failed: {failure}"


def compare(name):
    command, env = WORKLOADS[name]
    tools = [tool for tool in TOOLS if not tool.python_only or Path(command[0]) == PYTHON]
    results = {tool.name: Result() for tool in tools}
    for done in range(ROUNDS):
        for tool in tools:
            if done < tool.rounds and not results[tool.name].failure:
                run_once(tool, command, env, results[tool.name])
    native = results.pop("native")
    rows = []
    for tool, result in results.items():
        if result.failure:
            rows.append([tool, result.failure, "", "", ""])
            continue
        added = result.median("memory") - native.median("memory")
        rows.append([tool, result.ratio(native), megabytes(added), result.output, result.report])
    title = (
        f"{name}: {native.median('cpu'):.2f} s and {megabytes(native.median('memory'))} natively"
    )
    table(title, ["Tool", "CPU time", "Added memory", "Output", "Time to a report"], rows)


for workload in sys.argv[1:] or WORKLOADS:
    compare(workload)
