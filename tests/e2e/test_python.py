"""Python frames and objects. `make test-pythons` lists more interpreters in SEEP_TEST_PYTHONS."""

import json
import os
import platform
import shutil
import signal
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    ROOT,
    SHIM,
    compile_program,
    execute,
    functions,
    growing,
    record,
    report,
    seep,
    sites,
)

PYTHONS = os.environ.get("SEEP_TEST_PYTHONS", sys.executable).split()
EXITS = int(os.environ.get("SEEP_TEST_EXITS", 20))
PRELUDE = "import ctypes, os, sys, seep; malloc, kept = ctypes.CDLL(None).malloc, []\n"
PROBE = 100_003


@pytest.fixture(params=PYTHONS, ids=lambda path: Path(path).parents[1].name)
def python(request, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return request.param


@pytest.fixture
def script(tmp_path):
    """script(text) saves a program, with PRELUDE for its first line."""

    def save(text, name="script.py"):
        (tmp_path / name).write_text(PRELUDE + text.lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return save


def python_frames(entry):
    return tuple(
        (frame["function"], frame["file"], frame["line"])
        for frame in entry["stack"]
        if frame["file"] and not frame["module"]
    )


def line_with(path, marker):
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if marker in line)
    return number


def probes(result):
    """The sites that hold blocks of PROBE bytes, and nothing else."""
    return [site for site in sites(result) if site["live_bytes"] == PROBE * site["live_blocks"] > 0]


def is_free_threaded(python):
    return "t" in execute(python, "-c", "import sys; print(sys.abiflags)").stdout


# ---- Lines ----


def assert_lines_equal_tracebacks(trace, *command, flags=()):
    done = seep("run", "-q", "-o", trace, *flags, "--", *command, PROGRAMS / "python_lines.py")
    expected = Counter({tuple(map(tuple, stack)): n for stack, n in json.loads(done.stdout)})
    recorded = Counter()
    for site in probes(report(trace, "--top", "3000")):
        recorded[python_frames(site)] += site["live_blocks"]
    assert len(expected) > 400
    wrong, missing = list(recorded - expected), list(expected - recorded)
    assert not wrong[:3] + missing[:3]


def test_lines_equal_tracebacks(python, trace):
    assert_lines_equal_tracebacks(trace, python)


def test_lines_of_an_interpreter_that_is_loaded_late(build, trace):
    library = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
    assert_lines_equal_tracebacks(trace, build("python_host.c"), library)


def test_native_frames_are_interleaved_and_the_interpreters_hidden(python, script, trace):
    path = script(f"""
def compare(a, b):
    return bool(malloc({PROBE}))
def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
sort()
""")
    (site,) = probes(report(record(trace, python, path), "--top", "100"))
    order = [Path(f["module"]).name[:7] if f["module"] else f["function"] for f in site["stack"]]
    assert order.index("compare") < order.index("libc.so") < order.index("sort")
    assert order[order.index("sort") + 1] == "<module>"
    assert not any("PyEval" in name for name in functions(site))
    (site,) = probes(report(trace, "--top", "100", "--all-frames"))
    assert "_PyEval_EvalFrameDefault" in functions(site)


def test_warm_up_leaves_one_finding_which_outlives_sigkill(python, script, trace):
    path = script("""
class Batch:
    def __init__(self):
        self.data = bytearray(50_000)  # leaks
def load():
    return Batch()
for step in seep.iterate(range(200)):
    kept.append(load().data)
os.kill(os.getpid(), 9)
""")
    execute(python, path, env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace}, status=-signal.SIGKILL)
    result = report(trace, "--top", "100")
    (finding,) = (f for f in growing(result) if f["bytes_per_iteration"] > 1000)
    assert python_frames(finding)[0] == ("__init__", str(path), line_with(path, "leaks"))
    assert finding["bytes_per_iteration"] == pytest.approx(50_000, rel=0.01)
    assert len([site for site in sites(result, "__init__") if site["live_bytes"] >= 50_000]) == 1


def test_first_screen_leads_with_the_users_line(python, script, trace, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text(
        "exec(compile('def make(): return bytearray(50_000)', '<generated>', 'exec'))\n"
        "def load(): return make()\n"
    )
    path = script("""
sys.path.append(sys.path[0] + "/site-packages")
import library
for step in seep.iterate(range(60)):
    kept.append(library.load())  # leaks
""")
    screen = seep("report", record(trace, python, path)).stdout
    assert f"  at script.py:{line_with(path, 'leaks')}   kept.append(library.load())" in screen


def test_installed_command_shows_its_own_line_and_not_its_launchers(
    python, script, trace, tmp_path
):
    for folder in "bin", "site-packages":
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/python3").symlink_to(python)
    script(
        f"def main():\n    for _ in seep.iterate(range(40)): malloc({PROBE})",
        "site-packages/app.py",
    )
    launcher = script(
        f"sys.path.append('{tmp_path}/site-packages')\nimport app\napp.main()", "bin/app"
    )
    screen = seep("report", record(trace, tmp_path / "bin/python3", launcher)).stdout
    assert "app.py:3" in screen and "  at app:" not in screen


def test_small_findings_below_one_line_share_a_row(python, script, trace, tmp_path):
    names = [f"__pyx_pw_3lib_5Array_{number}load" for number in (1, 3, 15)]
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "array.c").write_text(
        "#include <stdlib.h>\n"
        + "".join(f"void {name}(void) {{ malloc(1000); }}\n" for name in names)
        + "void load(void) {"
        + "".join(f"{name}();" for name in names)
        + "}"
    )
    library = compile_program(
        tmp_path / "array.c", tmp_path / "site-packages/array.so", "-shared", "-fPIC", "-O0", "-g0"
    )
    path = script(f"""
load = ctypes.CDLL(sys.argv[1]).load
for step in seep.iterate(range(40)):
    malloc({PROBE})
    load()
""")
    screen = seep("report", record(trace, python, path, library)).stdout
    assert "+3.00 kB/iter  script.py:5, in Array.load (array.so), and 2 more\n" in screen


# ---- Exits ----


@pytest.mark.parametrize("objects", [0, 1])
def test_exits_with_daemon_threads_still_allocating(python, script, build, tmp_path, objects):
    path = script("""
import threading, time
library = ctypes.CDLL(sys.argv[1])
def nested(depth):
    return nested(depth - 1) if depth else library.churn()
def in_python():
    while True:
        [bytearray(1000) for _ in range(100)], time.sleep(0)
for work in lambda: nested(3), lambda: nested(100), in_python:
    threading.Thread(target=work, daemon=True).start()
while ctypes.c_int.in_dll(library, "started").value < 2:
    time.sleep(0.001)
""")
    churn = build("python_churn.c", "-shared", "-fPIC", "-fno-builtin")
    trace = tmp_path / "trace"
    # Freed memory is poisoned, so that reading a dead thread's state crashes.
    variables = {"LD_PRELOAD": SHIM, "SEEP_OUT": trace, "MALLOC_PERTURB_": 165}
    for _ in range(EXITS // 2):
        shutil.rmtree(trace, ignore_errors=True)
        execute(python, path, churn, env={**variables, "SEEP_PYTHON_OBJECTS": objects})
    assert any("nested" in functions(site) for site in sites(report(trace, "--top", "0"), "churn"))


# ---- Small objects ----

SMALL_OBJECTS = """
for step in seep.iterate(range(100)):
    scratch = [str(number) for number in range(1000)]
    kept.append(tuple(b"x" * (200 + number % 2) for number in range(2000)))  # leaks
"""
SMALL_RATE = 2000 * (sys.getsizeof(b"") + 200.5 + 8)


def test_growing_arenas_name_the_option(python, script, trace):
    if is_free_threaded(python):
        pytest.skip("a free-threaded build's objects are always recorded")
    record(trace, python, script(SMALL_OBJECTS), flags=["--light"])
    first = growing(report(trace, "--top", "10"))[0]
    assert (
        "--python-objects" in first["hint"] and "--python-objects" in seep("report", trace).stdout
    )
    assert first["bytes_per_iteration"] == pytest.approx(SMALL_RATE, rel=0.15)


@pytest.mark.parametrize(
    "setting", [[], ["-I", "-X", "dev"], ["PYTHONMALLOC=malloc"]], ids=" ".join
)
@pytest.mark.long(but=1)
def test_objects_are_counted_once_at_their_line(python, script, trace, setting):
    variables = [part for part in setting if "=" in part]
    if variables and is_free_threaded(python):
        pytest.skip("free-threaded builds refuse PYTHONMALLOC=malloc")
    path = script(SMALL_OBJECTS)
    (path.parent / "run.py").write_text(
        f"import sys, runpy; sys.path.append('{ROOT}/python'); runpy.run_path('{path}')"
    )
    command = ["env", *variables, python, "-B", *setting[len(variables) :], path.parent / "run.py"]
    found = growing(report(record(trace, *command, flags=["--python-objects"]), "--top", "10"))
    assert python_frames(found[0])[0][1:] == (str(path), line_with(path, "leaks"))
    assert {finding["domain"] for finding in found} == {"heap"}
    rate = SMALL_RATE + 2000 * 16 * is_free_threaded(python)
    assert sum(f["bytes_per_iteration"] for f in found) == pytest.approx(rate, rel=0.01)


def test_pymallocs_statistics_are_still_there(python, script, trace):
    path = script("sys._debugmallocstats(); kept = [(n,) for n in range(1000, 9000)]; os._exit(0)")
    native = execute(python, path).stderr
    done = seep("run", "-q", "--python-objects", "-o", trace, "--", python, path)
    assert len(done.stderr.splitlines()) == pytest.approx(len(native.splitlines()), rel=0.1)
    assert sum(site["live_blocks"] for site in sites(report(trace), "<module>")) > 16000


def test_objects_are_still_counted_around_tracemalloc(python, script, trace):
    path = script("import tracemalloc\ntracemalloc.start()\ntracemalloc.stop()" + SMALL_OBJECTS)
    record(trace, python, "-X", "tracemalloc", path, flags=["--python-objects"])
    first = growing(report(trace, "--top", "10"))[0]
    assert python_frames(first)[0][1:] == (str(path), line_with(path, "leaks"))
    assert first["domain"] == "heap" and first["blocks_per_iteration"] >= 1990


# ---- Workers ----


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.long(but=1)
def test_workers_are_one_finding(python, script, trace, method):
    path = script("""
import multiprocessing
def work(pipe):
    while pipe.recv():
        kept.append(bytearray(100_000))  # leaks
        pipe.send(os.getpid())
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    pipes = [context.Pipe() for _ in range(3)]
    for _, far in pipes:
        context.Process(target=work, args=[far]).start()
    for step in seep.iterate(range(100)):
        pids = [near.send(True) or near.recv() for near, _ in pipes]
    for near, _ in pipes:
        near.send(False)
    print(*pids)
""")
    done = seep("run", "-q", "-o", trace, "--", python, path, method)
    result = report(trace, "--top", "10")
    (finding,) = (f for f in growing(result) if f["bytes_per_iteration"] > 1000)
    assert python_frames(finding)[0] == ("work", str(path), line_with(path, "leaks"))
    assert sorted(finding["pids"]) == sorted(map(int, done.stdout.split()))
    assert finding["bytes_per_iteration"] == pytest.approx(300_000, rel=0.01)
    assert not result["warnings"]


# ---- Bad input ----


def test_unknown_version_gives_native_stacks_and_does_not_pass(trace, tmp_path):
    version = platform.python_version().encode()
    program = Path(sys.executable).read_bytes()
    if version + b"\0" not in program:
        pytest.skip("this interpreter keeps its version in a library")
    future = tmp_path / "python3"
    future.write_bytes(program.replace(version + b"\0", b"3.99" + version[4:] + b"\0"))
    future.chmod(0o755)
    code = f"import ctypes; ctypes.CDLL(None).malloc({PROBE}); print('ran')"
    done = seep(
        "run", "-q", "-o", trace, "--", future, "-c", code, env={"PYTHONHOME": sys.base_prefix}
    )
    assert done.stdout == "ran\n" and len(done.stderr.splitlines()) == 1
    result = report(trace, "--top", "100")
    (warning,) = (text for text in result["warnings"] if "too short" not in text)
    assert "Python 3.99" in warning and "unknown" in warning and result["gaps"] == [warning]
    assert "unknown" in seep("check", "--max-peak", "1GB", trace, status=2).stdout
    (site,) = probes(result)
    assert not python_frames(site) and "_PyEval_EvalFrameDefault" in functions(site)


@pytest.mark.parametrize("name", ["größe", "読み込み", "𠮷田"])
def test_names_and_paths_beyond_ascii(python, script, trace, name):
    text = f"def {name}(): malloc({PROBE})\nfor _ in seep.iterate(range(40)): {name}()"
    path = script(text, f"{name} 1.py")
    record(trace, python, "-X", "utf8", path)
    assert python_frames(growing(report(trace, "--top", "5"))[0])[0] == (name, str(path), 2)
    assert f"at {name} 1.py:2   def {name}()" in seep("report", trace).stdout


def test_path_that_is_not_utf_8(python, script, trace):
    path = script(f"malloc({PROBE})", os.fsdecode(b"caf\xe9.py"))
    (site,) = probes(report(record(trace, python, os.fsencode(path)), "--top", "100"))
    ((_, file, line),) = python_frames(site)
    assert file.startswith(f"{path.parent}/caf") and file.endswith(".py") and line == 2


def test_executed_text_and_deleted_source(python, script, trace):
    path = script(f"""
os.remove(__file__)
for step in seep.iterate(range(40)):
    exec("pass\\nmalloc({PROBE})")
""")
    finding = growing(report(record(trace, python, path), "--top", "5"))[0]
    assert python_frames(finding) == (("<module>", "<string>", 2), ("<module>", str(path), 4))
    screen = seep("report", trace).stdout
    assert "  at script.py:4\n" in screen and "<string>:2" in screen


def test_command_given_as_text_is_the_users(python, trace):
    code = PRELUDE + f"for step in seep.iterate(range(40)): malloc({PROBE})"
    assert "  at <string>:2\n" in seep("report", record(trace, python, "-c", code)).stdout


@pytest.mark.parametrize("call", ["descend(depth - 1)", "max(map(descend, [depth - 1]))"])
def test_recursion_past_the_depth_limit(python, script, trace, call):
    path = script(f"""
sys.setrecursionlimit(5000)
def descend(depth):
    if depth:
        return {call}
    return malloc({PROBE})
for step in seep.iterate(range(40)):
    descend(300 + step)
""")
    result = report(record(trace, python, path), "--top", "100")
    (finding,) = (f for f in growing(result) if f["bytes_per_iteration"] > 1000)
    innermost, *callers = python_frames(finding)
    assert innermost == ("descend", str(path), 6)
    assert set(callers) == {("descend", str(path), 5)}
    assert sum("stack cut" in name for name in functions(finding)) == 1
    assert sum(site["live_blocks"] for site in probes(result)) == 40
    assert "stack cut" in seep("report", trace).stdout


def test_a_search_for_open_descriptors_finds_none_of_the_shims(python, trace):
    search = "import os; print([number for number in range(3, 1100) if os.path.exists(number)])"
    traced = seep("run", "-q", "-o", trace, "--", python, "-c", search)
    assert traced.stdout == execute(python, "-c", search).stdout
