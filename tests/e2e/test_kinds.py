"""Each kind of kept bytes, and what a first screen says of it."""

import re
import sys

import pytest
from harness import ROOT, compile_program, functions, line_of, one_line, record, report, seep
from test_python import python  # noqa: F401 (a fixture)

sys.path.append(str(ROOT / "tests/corpus"))
from cases import sysroot_of, unpack_stored  # noqa: E402


def prose(done):
    return " ".join(done.stdout.split())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    traces = {**unpack_stored(folder, "phases"), **unpack_stored(folder, "jobs")}
    return lambda case: [*sysroot_of(trace := traces[f"{case}.idle.1"]), trace]


def report_of(arguments):
    return report(arguments[-1], *arguments[:-1])


# ---- Loaded and bounded ----


def test_a_pass_names_what_was_loaded(stored):
    trace = stored("jobs/index.fixed")
    largest = report_of(trace)["kept"][0]
    assert largest["kind"] == "loaded" and largest["bytes"] > 50e6
    assert largest["at"]["file"].endswith("job_index.py")
    said = seep("check", *trace)
    assert re.search(r"Loaded: \d+ MB, of which \d+ MB at .*job_index.py", prose(said))
    assert len(said.stdout.splitlines()) <= 10


def test_loading_never_outranks_a_leak(stored):
    leaks = report_of(stored("jobs/index.leaky"))["leaks"]
    (leak,) = (each for each in leaks if each["kind"] != "bounded")
    assert leak["bytes_per_iteration"] == pytest.approx(2057, rel=0.05)


def test_loading_before_a_fork_is_no_leak_though_the_parent_goes_on_polling(build, trace):
    seep("check", "-o", trace, "--", build("answers/supervisor.cpp"), status=0)


def test_a_containers_chunks_are_not_taken_for_iterations(build, trace):
    (leak,) = report(record(trace, build("answers/supervisor.cpp"), "leaky"))["leaks"]
    assert leak["at"]["line"] == line_of("answers/supervisor.cpp", "the entry")
    assert leak["bytes_per_iteration"] in (None, pytest.approx(233, rel=0.25))


def test_nor_are_the_few_resizes_that_came_late(build, trace):
    assert report(record(trace, build("answers/resizes.c")))["loop"]["iterations"] == 600


def test_every_kept_byte_has_a_kind(stored):
    result = report_of(stored("phases/large_load_then_serve.healthy"))
    (process,) = result["processes"]
    kept = sum(row["bytes"] for row in result["kept"] if row["domain"] == "heap")
    assert kept == pytest.approx(process["peak_bytes"]["heap"], rel=0.001)


CONTAINERS = """
import collections, functools, sys, time
recent = collections.deque(maxlen=5000)
endless = collections.deque(maxlen=10**9)
cached = functools.lru_cache(maxsize=5000)(lambda number: bytes(2000))
lists = functools.lru_cache(maxsize=128)(lambda key: [])
many = functools.lru_cache(maxsize=5000)(lambda key: [])
few = collections.deque([None], maxlen=100)
class Linked:
    def __init__(self, previous): self.previous, self.body = previous, bytes(2000)
everything, queues = [], []
def both(block): recent.append(block), everything.append(block)
for number in range(1000):
    STEP
    time.sleep(0.0005)
"""


@pytest.mark.parametrize(
    "step, status",
    [
        ("recent.append(bytes(2000)), cached(number)", 0),
        ("lists(number % 20).append(bytes(2000))", 1),
        ("endless.append(bytes(2000))", 1),
        ("many(number % 2 and number).append(bytes(2000))", 1),
        ("few.append(Linked(few[-1]))", 1),
        ("both(bytes(2000))", 1),
        ("queues.append(collections.deque([bytes(2000)], maxlen=5))", 1),
    ],
)
@pytest.mark.long(but=2)
def test_a_declared_bound_covers_only_its_entries(python, trace, step, status):  # noqa: F811
    record(trace, python, "-c", CONTAINERS.replace("STEP", step))
    said = prose(seep("check", trace, status=status))
    assert status or re.search(r"Bounded: 4\.\d+ MB", said)


# ---- Slight ----

LIBRARY = """
import collections, threading, time
seen = []
def note(n): seen.append(str(n))
Pair = collections.namedtuple("Pair", "number text")
def serve(size, passes):
    pending = []
    for n in range(passes):
        pending.append(bytes(size)), time.sleep(0.001)
        if n % 10: continue
        first = Pair(0, "")
        second = Pair(0, "")
        third = Pair(0, "")
        fourth = Pair(0, "")
def chain():
    last = None
    for _ in range(600): last = (last, time.sleep(0.001))
def start(size, passes=450): threading.Thread(target=serve, args=(size, passes)).start()
"""


@pytest.fixture
def with_library(tmp_path, trace):
    def run(step):
        packages = tmp_path / "site-packages"
        packages.mkdir()
        (packages / "library.py").write_text(LIBRARY)
        (tmp_path / "job.py").write_text(
            "import library, time\nballast, own = b'1' * 100_000_000, []\n"
            f"for n in range(500): {step}; time.sleep(0.001)\n"
        )
        return record(trace, sys.executable, tmp_path / "job.py", env={"PYTHONPATH": packages})

    return run


def test_slight_growth_in_a_library_passes_but_not_a_budget_of_0(with_library):
    trace = with_library("library.note(n)")
    assert re.search(
        r"Slight: .* a run \d+ times as long would settle it", prose(seep("check", trace))
    )
    (slight, *_) = (row for row in report(trace)["kept"] if row["kind"] == "slight")
    assert slight["settled_by_times"] > 1
    assert "library.seen" in seep("check", "--max-growth", "0", trace, status=1).stdout


@pytest.mark.parametrize("call", ["start(20)", "chain()"])
@pytest.mark.long(but=1)
def test_so_does_that_in_a_librarys_local_variable(with_library, call):
    assert "Slight: " in seep("check", with_library(f"n or library.{call}")).stdout


def test_a_librarys_generated_code_counts_no_iterations(with_library):
    (leak, *_) = report(with_library("n or library.start(20_000)"))["leaks"]
    assert leak["bytes_per_iteration"] in (None, pytest.approx(20_000, rel=0.3))


def test_as_little_in_the_users_own_container_fails(with_library):
    seep("check", with_library("own.append(str(n))"), status=1)


def test_nothing_is_slight_without_a_snapshot_to_say_who_holds_it(tmp_path, with_library):
    trace = with_library("library.note(n)")
    flags = ["--light", "--python-objects", "--force"]
    record(
        trace,
        sys.executable,
        tmp_path / "job.py",
        flags=flags,
        env={"PYTHONPATH": tmp_path / "site-packages"},
    )
    assert seep("check", trace, status=None).returncode in (1, 2)


@pytest.mark.parametrize(
    "folder, in_list, status", [("site-packages", 0, 0), ("site-packages", 1, 1), ("own", 0, 1)]
)
def test_only_a_librarys_static_array_is_a_bound(tmp_path, trace, folder, in_list, status):
    (tmp_path / folder).mkdir()
    library = compile_program("static_table.c", tmp_path / folder / "lib.so", "-shared", "-fPIC")
    script = (
        f"import ctypes, time\nkeep = ctypes.CDLL('{library}').keep\n"
        f"for n in range(600): keep(n, {in_list}), time.sleep(0.0005)"
    )
    seep("check", "-o", trace, "--", sys.executable, "-c", script, status=status)


# ---- Lost ----


def test_a_run_too_short_to_judge_lists_what_it_lost(build, trace):
    record(trace, build("gate/loses_at_once.c"))
    lost = {
        functions(row)[0]: (row["bytes"], row["blocks"], row["indirect_bytes"])
        for row in report(trace)["lost"]
    }
    assert lost == {"lose_list": (16, 1, 9 * 16), "lose_three": (300, 3, 0)}
    assert "Lost once: 300 B in 3 blocks, from lose_three" in prose(seep("report", trace))
    listed = seep("report", "--lost", trace).stdout
    assert f"loses_at_once.c:{line_of('gate/loses_at_once.c', 'malloc(100)')}" in listed
    assert "16 B in 1 block, which hold 144 B more" in listed


def test_max_lost_names_all_that_it_counts(build):
    said = prose(seep("check", "--max-lost", "0", "--", build("gate/loses_at_once.c"), status=1))
    assert said.startswith("FAIL lost: 460 B") and "lose_three" in said and "lose_list" in said


def test_blocks_that_are_lost_in_one_phase_fail(stored):
    (leak,) = report_of(stored("phases/lost_in_an_outage.leaky"))["leaks"]
    assert leak["kind"] == "lost again and again"
    assert leak["live_bytes"] == pytest.approx(100e6, rel=0.01)


def test_a_table_that_is_dropped_at_the_exit_is_lost_once(build, trace):
    seep("check", "-o", trace, "--", build("gate/loses_at_once.c"), "table")
    assert (report(trace)["kept"][0]["kind"], report(trace)["kept"][0]["bytes"]) == (
        "lost once",
        300_000,
    )
    seep("check", "--max-lost", "0", "--", build("gate/loses_at_once.c"), "table", status=1)


def test_a_trace_without_snapshots_does_not_say_that_nothing_is_lost(build, trace):
    record(trace, build("gate/loses_at_once.c"), flags=["--light"])
    assert "No snapshot tells" in seep("report", "--lost", trace).stdout


# ---- Rates and processes ----

POOL = """
import multiprocessing, time
kept = []
def task(number):
    kept.append(bytearray(10_000)), time.sleep(0.001)
    return str(number)
with multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(task, range(1600), 1)
"""


def test_workers_that_share_out_the_tasks_keep_one_block_for_each(tmp_path, trace):
    (tmp_path / "pool.py").write_text(POOL)
    result = report(record(trace, sys.executable, tmp_path / "pool.py"))
    assert result["leaks"][0]["bytes_per_iteration"] == pytest.approx(10_000, rel=0.1)
    assert result["loop"]["iterations"] == pytest.approx(1600, rel=0.05)
    said = prose(seep("report", trace))
    assert "keeps 1 bytearray" in said and "in 4 processes of pool.py" in said
    # The pool kills its workers, which is not how the job ended.
    assert re.match(rf"\S+ pool.py pid {result['processes'][0]['pid']}, exited after", said)
    assert "SIGTERM" not in said and re.search(r"Peak: heap [^:]*, in pid \d+\.", said)


def test_the_first_passes_of_a_leaking_line_are_not_called_bounded(tmp_path, trace):
    (tmp_path / "job.py").write_text(
        "import time\nkept = []\ndef keep(): kept.append(bytearray(100_000))\n"
        "for n in range(400): keep(), time.sleep(0.001)"
    )
    result = report(record(trace, sys.executable, tmp_path / "job.py"))
    assert result["leaks"][0]["live_bytes"] == pytest.approx(40e6, rel=0.01)
    assert sum(row["bytes"] for row in result["kept"] if row["kind"] == "bounded") < 200_000


def test_a_worker_that_marks_has_its_own_iterations(stored):
    (leak,) = report_of(stored("phases/one_worker_of_many.leaky"))["leaks"]
    assert leak["bytes_per_iteration"] == pytest.approx(128, rel=0.02)


def test_only_and_except_choose_processes(build, tmp_path, trace):
    (tmp_path / "Client.py").write_text(
        "import time\nfor n in range(300): str(n), time.sleep(0.001)"
    )
    script = '"$0" 400 marks; "$1" "$2"'
    record(trace, "sh", "-c", script, build("shapes.c"), sys.executable, tmp_path / "Client.py")
    assert re.search(r"in shapes, pid \d+", seep("check", trace, status=1).stdout)
    seep("check", "--only", " SHAPES ", trace, status=1)
    seep("check", "--except", "shapes", trace)
    for name in "client", "Client.py", "python":
        assert [
            each["command"][-1][-9:] for each in report(trace, "--only", name)["processes"]
        ] == ["Client.py"]
    one_line(seep("check", "--only", "nginx", trace, status=2), "nginx", "shapes", "Client.py")
    one_line(
        seep("report", "--only", "sh", "--except", "sh", trace, status=2), "no process is left"
    )


def test_spawned_workers_have_their_scripts_name(tmp_path, trace):
    (tmp_path / "pool.py").write_text(
        POOL.replace("with multi", "if __name__ == '__main__':\n  with multi")
        .replace("fork", "spawn")
        .replace("1600", "600")
    )
    record(trace, "sh", "-c", '"$@"; true', "sh", sys.executable, tmp_path / "pool.py")
    said = prose(seep("check", "--only", "pool", trace, status=1))
    assert re.search(r"\d+ process(es)?, as you chose", said) and "processes of pool.py" in said


def test_the_first_line_is_the_result(build, trace):
    record(trace, build("shapes.c"), 400, "marks")
    said = seep("check", "--max-peak", "cuda.device=1", "--max-growth", "0", trace, status=1).stdout
    assert said.startswith("FAIL") and "CANNOT JUDGE" in said


def test_bytes_objects_do_not_read_as_a_size(trace):
    script = "import time\nkept = []\nfor n in range(999): kept += bytes(99), bytes(99), bytes(99); str(n), time.sleep(0.0005)"
    assert re.search(
        r"keeps [\d,]+ bytes objects",
        prose(seep("report", record(trace, sys.executable, "-c", script))),
    )
