"""The user's own line where a stack does not show it, names that outlive their files, and churn."""

import re
import shutil
import sys

import pytest
from harness import compile_program, execute, record, report, seep, sites


@pytest.fixture(scope="module")
def chains(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("chains") / "trace", build("chains.c"))


# ---- Names ----


def outputs(trace):
    forms = [], ["--json"], ["--churn"], ["--at", "peak"], ["--html", "-"]
    return [(done.stdout, done.stderr) for done in (seep("report", *form, trace) for form in forms)]


@pytest.fixture
def own_files(tmp_path, trace):
    """Records a program whose code is all in a library of its own. Returns their folder."""
    (folder := tmp_path / "bin").mkdir()
    library = compile_program("chains.c", folder / "libchains.so", "-shared", "-fPIC", "-Dmain=run")
    (source := tmp_path / "main.c").write_text(
        "int run(void);\nint main(void) { return !!run(); }\n"
    )
    record(trace, compile_program(source, folder / "main", library))
    return folder


def test_a_report_is_the_same_once_its_files_are_gone_or_rebuilt(own_files, trace):
    before = outputs(trace)
    assert "append" in before[0][0] and "oldest" in before[0][0]
    compile_program("holders.c", own_files / "libchains.so")
    assert outputs(trace) == before
    shutil.rmtree(own_files)
    assert outputs(trace) == before


@pytest.mark.parametrize("damage", [b"", b"seepnms\n" + bytes(100)])
@pytest.mark.long(but=1)
def test_without_stored_names_the_top_says_what_to_supply(own_files, trace, tmp_path, damage):
    build_id = re.search(
        "Build ID: (.*)", execute("readelf", "-n", own_files / "libchains.so").stdout
    )[1]
    for names in trace.glob("*.seep-names"):
        names.write_bytes(damage)
    (deep := tmp_path / "root/some/where").mkdir(parents=True)
    shutil.move(own_files / "libchains.so", deep / "renamed")
    assert build_id in "".join(seep("report", trace).stdout.splitlines()[1:5])
    assert "append" in seep("report", "--sysroot", tmp_path / "root", trace).stdout
    (by_id := tmp_path / "ids/.build-id" / build_id[:2]).mkdir(parents=True)
    shutil.move(deep / "renamed", by_id / f"{build_id[2:]}.debug")
    assert "append" in seep("report", "--sysroot", tmp_path / "ids", trace).stdout


# ---- Chains ----


def test_the_variable_that_keeps_all_of_a_chain_is_its_holder(chains):
    leak = report(chains)["leaks"][0]
    assert leak["held_by"][-1]["root"] == "oldest"


PYTHON_CHAIN = """import time
class Entry:
    next = None
cursor = newest = oldest = Entry()
for number in range(2000):
    newest.next = newest = Entry()
    newest.text = "t" * (200 + number % 2)
    cursor = cursor.next if number % 8 == 0 else cursor
    time.sleep(0.0003)
"""


def test_the_same_in_python(trace):
    leak = report(record(trace, sys.executable, "-c", PYTHON_CHAIN))["leaks"][0]
    assert leak["path"].startswith("__main__.oldest")


# ---- Python ----

LIBRARY = """import asyncio, time
kept = []
async def fetch():
    kept.append(bytes(1000))
async def idle():
    await asyncio.sleep(0.001)
def serve(code):
    for _ in range(600):
        kept.append(eval(code)), time.sleep(0.001)
"""
TASKS = """import asyncio, library
async def poll():
    other = asyncio.create_task(library.idle())
    await asyncio.gather(other, library.fetch())
async def main():
    for _ in range(600):
        await poll()
asyncio.run(main())
"""
# It sends its function as cloudpickle does: as code whose file has another name.
CLIENT = """import marshal, subprocess, sys
def simulate():
    return bytes(1000)
code = marshal.dumps(simulate.__code__.replace(co_filename="<dynamic-code>"))
worker = "import library, marshal, sys; library.serve(marshal.loads(sys.stdin.buffer.read()))"
subprocess.run([sys.executable, "-c", worker], input=code, check=True)
"""


@pytest.mark.parametrize("script, line", [(TASKS, 4), (CLIENT, 3)], ids=["task", "sent"])
def test_a_librarys_task_or_worker_has_the_users_line(tmp_path, trace, script, line):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text(LIBRARY)
    (tmp_path / "job.py").write_text(script)
    record(
        trace, sys.executable, tmp_path / "job.py", env={"PYTHONPATH": tmp_path / "site-packages"}
    )
    at = report(trace)["leaks"][0]["at"]
    assert (at["file"], at["line"]) == (str(tmp_path / "job.py"), line)


# ---- Churn ----


def test_churn_ranks_stacks_by_calls_and_short_lived_blocks(chains):
    result = report(chains)
    assert sum(site["allocations"] for site in sites(result, "scratch")) == 6000
    assert sum(site["short_lived"] for site in sites(result, "scratch")) > 5900
    assert not any(site["short_lived"] for site in sites(result, "append"))
    by_calls, by_lives = seep("report", "--churn", chains).stdout.split("\n\nMost short-lived")
    assert by_calls.index("6,000 calls") < by_calls.index("scratch") < by_calls.index("append")
    assert "--at" in seep("report", "--churn", "--from", "50%", chains, status=2).stderr
    assert "scratch" in by_lives and "append" not in by_lives
