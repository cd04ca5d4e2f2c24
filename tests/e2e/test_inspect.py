"""`seep inspect`, on running processes and on their cores."""

import functools
import json
import os
import random
import resource
import shutil
import signal
import struct
import sys
from pathlib import Path

import pytest
from attach_harness import attach, needs_ptrace, ready
from harness import PROGRAMS, SEEP, execute, one_line, report, seep
from test_allocators import library_path

pytestmark = needs_ptrace

SERVICE = sys.executable, PROGRAMS / "idle_service.py"
# Each has a string of 1,000 letters, and a held one has a node and a bucket too.
CLIENTS, TOPICS, LOST = 20_000 * 1090, 8000 * 540, 10_000 * 1056


def inspect(*arguments):
    return json.loads(seep("inspect", "--json", *arguments).stdout)


def sizes(result):
    return {holder["path"]: holder["bytes"] for holder in result["holders"]}


def counts(entry):
    return {each["name"]: each["blocks"] for each in entry["types"]}


def assert_is_the_server(result, tolerance=0.05):
    assert sizes(result)["server.clients"] == pytest.approx(CLIENTS, rel=tolerance)
    assert sizes(result)["topics"] == pytest.approx(TOPICS, rel=tolerance)
    assert result["lost_bytes"] == pytest.approx(LOST, rel=tolerance)
    assert counts(result)["Client"] == pytest.approx(30_000, abs=200 * tolerance)


def assert_is_the_service(result):
    first = result["holders"][0]
    assert (first["path"], counts(first)["Reply"]) == ("__main__.service.replies[…]", 30_000)
    assert result["lost_bytes"] < 100_000


def allow_core():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)


def kernel_core(folder, *command, dump_filter=None):
    with ready(*command, cwd=folder, preexec_fn=allow_core) as process:
        if dump_filter:
            Path(f"/proc/{process.pid}/coredump_filter").write_text(dump_filter)
        process.send_signal(signal.SIGABRT), process.wait()
    return next(folder.glob("core*"), None) or pytest.skip("cores do not go to the working folder")


@pytest.fixture(scope="module")
def server(build):
    return build("idle_server.cpp")


@pytest.fixture(scope="module")
def core(server, tmp_path_factory):
    return kernel_core(tmp_path_factory.mktemp("core"), server)


# ---- Running processes ----


def test_a_running_server_is_not_stopped_and_shows_no_contents(server, tmp_path):
    with ready(server) as process:
        inspect(process.pid)  # by now it is asleep
        switches = Path(f"/proc/{process.pid}/status").read_text().split("voluntary", 1)[1]
        result = inspect(process.pid)
        screen = seep("inspect", process.pid).stdout
        seep("inspect", "--html", tmp_path / "page.html", process.pid)
        assert Path(f"/proc/{process.pid}/status").read_text().endswith(switches)
    assert_is_the_server(result)
    assert not result["doubts"] and result["unread_bytes"] < 500_000
    assert result["free_bytes"] == pytest.approx(10_000 * 1072, rel=0.05)
    assert counts(result["holders"][0])["std::string"] == pytest.approx(20_000, abs=10)
    assert "server.clients" in screen and "30,000 × Client" in screen
    assert "SECRET" not in screen + json.dumps(result) + (tmp_path / "page.html").read_text()


def test_stripped_it_has_the_sizes_and_the_classes(build):
    with ready(build("idle_server.cpp", "-s")) as process:
        result = inspect(process.pid)
    found = [holder["bytes"] for holder in result["holders"][:3]]
    assert found == pytest.approx([CLIENTS, LOST, TOPICS], rel=0.05)
    assert counts(result)["Client"] == 30_000


def test_on_jemalloc(server):
    with ready(server, env={"LD_PRELOAD": library_path("jemalloc")}) as process:
        assert_is_the_server(inspect(process.pid), tolerance=0.15)


def test_again_ranks_by_growth(server):
    with ready(server, "grows") as process:
        first = inspect("--again", "1s", process.pid)["holders"][0]
    assert first["path"] == "server.journal" and first["types"][0]["name"] == "Event"
    assert 0 < first["bytes_per_second"] < 1.2e6


@pytest.mark.long
def test_a_python_service_and_its_small_leak(tmp_path):
    with ready(*SERVICE, "grows") as process:
        assert_is_the_service(inspect(process.pid))
        result = inspect("--again", "2s", process.pid)
        seep("inspect", "--html", tmp_path / "page.html", process.pid)
    first = result["holders"][0]
    assert first["path"].removesuffix("[…]") == "__main__.service.log"  # it may be resizing
    assert first["bytes_per_second"] == pytest.approx(208_000, rel=0.25)
    assert "SECRET" not in json.dumps(result) + (tmp_path / "page.html").read_text()


def test_children_and_their_copies(server):
    with ready(server, "forks") as process:
        result = inspect("--children", process.pid)
    (child,) = (each for each in (result, *result["others"]) if each["pid"] != process.pid)
    assert_is_the_server(child)
    assert child["copied_bytes"] > TOPICS


def test_a_process_that_ends_between_two_looks_has_no_rates():
    with ready("sh", "-c", "echo; exec sleep 1") as process:
        result = inspect("--again", "1.5s", process.pid)
    assert any("ended" in doubt for doubt in result["doubts"])
    assert all(holder["bytes_per_second"] is None for holder in result["holders"])


def test_an_attach_to_an_idle_process_shows_what_is_older(trace):
    with ready(*SERVICE) as process:
        said = attach(trace, process.pid, "200ms").stderr
    assert "__main__.service.replies[…] holds" in said
    assert counts(report(trace)["processes"][0]["older_holders"][0])["Reply"] == 30_000
    assert "Older than the attach" in seep("report", trace).stdout


def test_refusals(tmp_path):
    refuse = functools.partial(seep, "inspect", status=2)
    one_line(refuse(2**22 + 1), "no process")
    one_line(refuse(tmp_path), "is a folder")
    one_line(refuse(tmp_path / "none"), "No such file")
    one_line(refuse(SEEP), "no core file")
    one_line(refuse("/dev/zero"), "no plain file")
    one_line(refuse("--again", "1s", SEEP), "running process")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")
def test_without_permission_it_says_what_to_change():
    with open(SEEP, "rb") as program:
        command = f"/proc/self/fd/{program.fileno()}", "inspect", os.getpid()
        done = execute(*command, status=2, user=65534, pass_fds=[program.fileno()], cwd="/")
    one_line(done, "root")


# ---- Cores ----


def test_the_kernels_core(core):
    result = inspect(core)
    assert_is_the_server(result)
    assert not result["doubts"]


def test_the_core_of_python(tmp_path):
    assert_is_the_service(inspect(kernel_core(tmp_path, *SERVICE)))


@pytest.mark.skipif(not shutil.which("gcore"), reason="gdb is not installed")
@pytest.mark.long
def test_gcores_core(server, tmp_path):
    with ready(server) as process:
        execute("gcore", "-o", tmp_path / "core", process.pid)
    assert_is_the_server(inspect(tmp_path / f"core.{process.pid}"))


def test_compressed_cores(core, tmp_path):
    execute("zstd", "-q", core, "-o", tmp_path / "core.zst")
    assert_is_the_server(inspect(tmp_path / "core.zst"))
    (tmp_path / "core.lz4").write_bytes(b"\x04\x22\x4d\x18" + bytes(100))
    one_line(seep("inspect", tmp_path / "core.lz4", status=2), "lz4")


def test_a_cut_core_gives_what_it_has_and_calls_nothing_lost(core, tmp_path):
    whole = core.read_bytes()
    (tmp_path / "half").write_bytes(whole[: len(whole) // 2])
    result = inspect(tmp_path / "half")
    assert counts(result)["Client"] > 5000 and not result["lost_bytes"]
    assert any("cut short" in doubt for doubt in result["doubts"])
    (tmp_path / "head").write_bytes(whole[:300])
    one_line(seep("inspect", tmp_path / "head", status=2), "cut short")


def test_a_filtered_core(server, tmp_path):
    core = kernel_core(tmp_path, server, dump_filter="0x10")
    one_line(seep("inspect", core, status=2), "coredump_filter")


def test_a_core_of_another_processor(core, tmp_path):
    risc_v, at = 243, 18
    start = bytearray(core.read_bytes()[:100_000])
    struct.pack_into("<H", start, at, risc_v)
    (tmp_path / "other").write_bytes(start)
    one_line(seep("inspect", tmp_path / "other", status=2), "another kind of processor")


def test_a_program_that_was_rebuilt_is_not_believed(build, server, tmp_path):
    core = kernel_core(tmp_path, shutil.copy(server, tmp_path / "server"))
    (tmp_path / "saved").mkdir()
    shutil.move(tmp_path / "server", tmp_path / "saved")
    shutil.copy(build("idle_server.cpp", "-O1"), tmp_path / "server")
    result = inspect(core)
    assert any("--sysroot" in doubt for doubt in result["doubts"])
    assert "topics" not in sizes(result)
    # With no types to follow, a stale pointer into a list may take a part of it from its variable.
    assert result["heap_bytes"] == pytest.approx(CLIENTS + TOPICS + LOST, rel=0.05)
    assert_is_the_server(inspect("--sysroot", tmp_path / "saved", core))
    (tmp_path / "saved/builds/old").mkdir(parents=True)
    (tmp_path / "saved/server").rename(tmp_path / "saved/builds/old/server-1.0")
    assert_is_the_server(inspect("--sysroot", tmp_path / "saved", core))


def test_damaged_cores_give_an_answer_or_one_line(tmp_path):
    whole, dice = (
        kernel_core(tmp_path, "sh", "-c", "echo; read line").read_bytes(),
        random.Random(1),
    )
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(20):
            reach = dice.choice([2000, 8000, len(whole)])
            at = dice.randrange(16, reach - 8) & -8
            damaged[at : at + 8] = struct.pack("<Q", dice.getrandbits(dice.choice([8, 20, 47, 64])))
        (tmp_path / "damaged").write_bytes(damaged)
        done = seep("inspect", tmp_path / "damaged", status=None, timeout=30)
        assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (2, 1)
