"""What recording costs, beside other tools. Usage: overhead.py [WORKLOAD...]

ROUNDS in the environment sets how often seep runs; PEER_ROUNDS, the others."""

import os
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from measure import (
    BUILD,
    HERE,
    SEEP,
    Failed,
    measure,
    megabytes,
    preloaded,
    side_by_side,
    size_of,
    table,
)

ROUNDS = int(os.environ.get("ROUNDS", 15))
PEER_ROUNDS = int(os.environ.get("PEER_ROUNDS", 2))
PYTHON = BUILD / "bench/venv/bin/python"
WORKLOADS = {
    "sqlite": (["sqlite3", ":memory:", f".read '{HERE / 'tables.sql'}'"], {}),
    "pyparse": ([PYTHON, HERE / "pyparse.py"], {"PYTHONMALLOC": "malloc"}),
    "pyobjects": ([PYTHON, HERE / "pyparse.py"], {}),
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
PLAIN_RUN = Tool("seep run", [SEEP, "run", "-o", "trace", "--"], report=SEEP_REPORT, rounds=ROUNDS)
TOOLS = [
    PLAIN_RUN,
    Tool("seep, preloaded", env=preloaded("trace"), report=SEEP_REPORT, rounds=ROUNDS),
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
# These see the objects inside pymalloc's arenas.
OBJECT_TOOLS = [
    PLAIN_RUN,
    Tool(
        "seep run --python-objects",
        [SEEP, "run", "--python-objects", "-o", "trace", "--"],
        report=SEEP_REPORT,
        rounds=ROUNDS,
    ),
    Tool(
        "memray --trace-python-allocators",
        [PYTHON, "-m", "memray", "run", "--trace-python-allocators", "-o", "out"],
        report=f"'{PYTHON}' -m memray summary out",
        python_only=True,
    ),
    Tool("tracemalloc, 1 frame", env={"PYTHONTRACEMALLOC": "1"}),
    Tool("tracemalloc, 25 frames", env={"PYTHONTRACEMALLOC": "25"}),
]


@dataclass
class Result:
    ratios: list = field(default_factory=list)
    added: list = field(default_factory=list)
    failure: str = ""
    output: str = "-"
    report: str = "-"

    def cells(self):
        if self.failure:
            return [self.failure, "", "", ""]
        ratio = f"{statistics.median(self.ratios):.1f}x"
        if len(self.ratios) >= 8:
            low, median, high = statistics.quantiles(self.ratios)
            ratio = f"{median:.2f}x ({low:.2f} to {high:.2f})"
        return [ratio, megabytes(statistics.median(self.added)), self.output, self.report]


def run_once(tool, command, env, result):
    with tempfile.TemporaryDirectory() as folder:
        wrapped = [*tool.prefix, *(command[1:] if tool.python_only else command)]
        try:
            native, own = side_by_side((command, env), (wrapped, {**env, **tool.env}, folder))
        except Failed as failure:
            result.failure = f"failed: {failure}"
            return
        result.ratios.append(own.cpu / native.cpu)
        result.added.append(own.memory - native.memory)
        if len(result.ratios) > 1 or not tool.report:
            return
        result.output = megabytes(size_of(folder))
        try:
            cost = measure(["sh", "-c", tool.report, command[0]], folder=folder)
            result.report = f"{cost.wall:.1f} s"
        except Failed as failure:
            result.report = f"failed: {failure}"


def compare(name):
    command, env = WORKLOADS[name]
    tools = OBJECT_TOOLS if name == "pyobjects" else TOOLS
    tools = [tool for tool in tools if not tool.python_only or Path(command[0]) == PYTHON]
    results = {tool.name: Result() for tool in tools}
    for done in range(ROUNDS):
        for tool in tools:
            if done < tool.rounds and not results[tool.name].failure:
                run_once(tool, command, env, results[tool.name])
    native = measure(command, env)
    rows = [[tool, *result.cells()] for tool, result in results.items()]
    title = f"{name}: {native.cpu:.1f} s and {megabytes(native.memory)} natively"
    table(title, ["Tool", "CPU time", "Added memory", "Output", "Time to a report"], rows)


for workload in sys.argv[1:] or WORKLOADS:
    compare(workload)
