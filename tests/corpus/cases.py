"""The corpus: what each of its programs is, how it is recorded, and what is true of it.

A case is GROUP/PROGRAM.FORM. Its traces add the machine's load and a seed: scenes/epochs.healthy.busy.1
"""

import functools
import random
import sys
from pathlib import Path
from typing import Callable, NamedTuple, Optional

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / folder) for folder in ("e2e", "field", "real")]
import field_cases  # noqa: E402
import loads  # noqa: E402
from harness import PROGRAMS, ROOT, SEEP, compile_program, execute, record  # noqa: E402

# The exit codes of `seep check` that are right.
PASSES, FAILS, NEVER_PASSES = {0}, {1}, {1, 2}
PATIENCE = 900
STORED = HERE / "traces"


class Case(NamedTuple):
    owed: set
    record: Callable  # takes a folder and a seed, and leaves a trace in folder/trace
    bytes_per_iteration: Optional[float] = None  # of the first leak, measured without seep
    file: Optional[str] = None  # how the file of its line ends


# What each scene's leaky form is owed. Every healthy form must pass.
SCENES = {
    "load_then_idle": FAILS,
    "slow_exit": FAILS,
    "train_then_evaluate": FAILS,
    "mark_after_cleanup": FAILS,
    "marks_stop_early": NEVER_PASSES,
    "warm_up_under_its_own_label": FAILS,
    "two_unmarked_loops": NEVER_PASSES,
    "begins_late": NEVER_PASSES,
    "begins_late_on_a_base": NEVER_PASSES,
    "rare_and_irregular": NEVER_PASSES,
    "expiring_keys": FAILS,
    "under_few_collections": FAILS,
    "inside_a_wandering_queue": FAILS,
    "vector_with_many_callers": FAILS,
    "vector_that_starts_large": NEVER_PASSES,
    "brief_child": FAILS,
    "recycled_workers": FAILS,
    "child_outlives_parent": NEVER_PASSES,
    "unjoined_threads": FAILS,
    "shared_mappings": FAILS,
    "descriptors": FAILS,
    "raw_system_calls": NEVER_PASSES,
    "touches_what_it_reserved": NEVER_PASSES,
    "load_then_serve": None,
    "cache_fills": None,
    "cache_with_random_keys": None,
    "epochs": None,
}
SCENE_RATES = {
    "train_then_evaluate": 50_000,
    "under_few_collections": 1000,
    "inside_a_wandering_queue": 1000,
    "vector_with_many_callers": 8000,
}
PHASES = {
    "small_marked_first_loop": FAILS,
    "lost_in_first_loop": FAILS,
    "lost_in_an_outage": FAILS,
    "lost_until_near_the_end": FAILS,
    "one_endpoint_of_four": NEVER_PASSES,
    "busy_start_then_few_calls": FAILS,
    "arena_that_doubles": FAILS,
    "server_ends_before_its_driver": FAILS,
    "one_thread_of_many": FAILS,
    "one_worker_of_many": FAILS,
    "large_load_then_serve": None,
    "load_then_fork_workers": None,
    "brief_load_midway": None,
    "loses_one_block": None,
}
SERVICES = dict.fromkeys(
    """validation_in_each_epoch second_of_three_labels reload_keeps_the_old_settings after_a_long_load
    few_lost_in_a_brief_storm one_in_a_thousand_of_a_busy_site thread_that_ends_first
    thread_for_each_request reader_falls_behind grandchild_beside_a_busy_parent""".split(),
    FAILS,
)


def program(group_folder, name):
    """It is kept with the traces, as their frames get their names from it."""
    path = group_folder / "programs" / name
    path.parent.mkdir(exist_ok=True)
    return path if path.exists() else compile_program(f"gate/{name}.cpp", path)


def scenes(source, table):
    def play(name, form, folder, seed):
        command = [program(folder.parent, source), name, form, seed]
        execute(SEEP, "check", "-o", folder / "trace", "--", *command, status=None)

    for name, owed in table.items():
        yield f"{name}.healthy", Case(PASSES, functools.partial(play, name, "healthy"))
        if owed:
            yield (
                f"{name}.leaky",
                Case(owed, functools.partial(play, name, "leaky"), SCENE_RATES.get(name)),
            )


def both_forms(name, play, rate=None, file=None):
    yield f"{name}.fixed", Case(PASSES, functools.partial(play, name, "fixed"))
    yield f"{name}.leaky", Case(FAILS, functools.partial(play, name, "leaky"), rate, file)


def field():
    def play(name, form, folder, _):
        field_cases.record_case(folder / "trace", name, form)

    for name, case in field_cases.CASES.items():
        yield from both_forms(name, play, case["bytes"])


def large_programs():
    """The five of examples/cases."""

    def play(name, form, folder, _):
        run = [SEEP, "run", "-q", "-o", folder / "trace", "--"]
        execute(ROOT / "examples/cases/run", name, form, *run, timeout=PATIENCE)

    for name, kib in {
        "drjit": 4100,
        "tiledb": 4199,
        "pyopencl": 4101,
        "root": 245,
        "julia": 16392,
    }.items():
        yield from both_forms(name, play, kib * 1024)
    # With its remedy, TileDB still keeps about 7 KiB an iteration.
    yield "tiledb.fixed", Case(NEVER_PASSES, functools.partial(play, "tiledb", "fixed"))


def servers():
    def under(load):
        return lambda folder, seed: load(folder, random.Random(seed))

    yield "redis.healthy", Case(PASSES, under(loads.redis(0, 5)))
    yield "redis.leaky", Case(FAILS, under(loads.redis(0.01, 5)))
    for name in loads.WEB_SERVERS:
        yield f"{name}.healthy", Case(PASSES, under(loads.web_server(name)))


def jobs():
    def play(name, form, folder, _):
        iterations = {"index": 3000, "bounded": 800, "pool": 3000}[name]
        record(folder / "trace", sys.executable, HERE / f"job_{name}.py", form, iterations)

    def shell(script):
        arguments = [ROOT, PROGRAMS / "gate/scenes.cpp"]
        return Case(
            PASSES,
            lambda folder, _: record(
                "trace", "sh", "-ec", script, "sh", *arguments, cwd=folder, timeout=PATIENCE
            ),
        )

    for name, rate in {"index": 2057, "bounded": 4130, "pool": 80300}.items():
        yield from both_forms(name, play, rate, f"job_{name}.py")
    yield (
        "make.healthy",
        shell(
            'make -s -j2 -C "$1" BUILD="$PWD" "$PWD/shim/base/sys.c.o" "$PWD/shim/base/clock.c.o" "$PWD/shim/base/config.c.o"'
        ),
    )
    yield (
        "compile_then_run.healthy",
        shell('c++ -I "$1/include" "$2"; ./a.out load_then_idle healthy 1'),
    )
    yield "sqlite.healthy", shell('sqlite3 :memory: <"$1/tests/bench/tables.sql"')


GROUPS = {
    "scenes": scenes("scenes", SCENES),
    "phases": scenes("phases", PHASES),
    "field": field(),
    "large": large_programs(),
    "servers": servers(),
    "jobs": jobs(),
}
CASES = {f"{group}/{name}": case for group, cases in GROUPS.items() for name, case in cases}


def case_of(trace_name):
    return CASES[trace_name.rsplit(".", 2)[0]]


def traces_in(folder):
    return {
        f"{trace.parent.name}/{trace.name}": trace
        for trace in sorted(folder.glob("*/*.*.*.*"))
        if not trace.name.startswith("work-")
    }


def unpack_stored(folder, group="*"):
    for archive in STORED.glob(f"{group}.tar.xz"):
        execute("tar", "-C", folder, "-xf", archive)
    return traces_in(folder)


def sysroot_of(trace):
    """The flag that finds the programs which were kept with a trace."""
    programs = trace.parent / "programs"
    return ["--sysroot", programs] if programs.exists() else []
