"""Real programs behave under seep as they do without it, and their reports make sense."""

import filecmp
import re
import signal
import time
from pathlib import Path

import pytest
from harness import ROOT, SEEP, execute, functions, growing, live_bytes, report, sites
from processes import started, warnings
from servers import accepts, free_port, nginx_command, wait_until

HERE = Path(__file__).parent


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.fixture
def traced(trace):
    return [SEEP, "run", "-q", "-o", trace, "--"]


def whole_report(trace):
    result = report(trace)
    assert not warnings(result)
    assert all(process["lost_events"] == 0 for process in result["processes"])
    assert all(process["ended"] in ("exit", "exec") for process in result["processes"])
    return result


def same_output(traced, *command, **options):
    native, under_seep = (execute(*way, *command, **options) for way in ([], traced))
    assert (under_seep.stdout, under_seep.stderr) == (native.stdout, native.stderr)


def test_nginx_under_load_and_through_a_reload(traced, trace, tmp_path):
    port = free_port()
    for way in [], traced:
        with started(*way, *nginx_command(tmp_path, port)) as server:
            wait_until(lambda: accepts(port))
            load = execute("wrk", "-t1", "-c16", "-d3s", f"http://127.0.0.1:{port}/").stdout
            assert "Non-2xx" not in load and "Socket errors" not in load
            server.send_signal(signal.SIGHUP)
            wait_until(lambda way=way: not way or len(list(trace.glob("*.seep"))) == 5)
            server.send_signal(signal.SIGQUIT)
            assert server.communicate() == ("", "") and server.returncode == 0
    result = whole_report(trace)
    assert len(result["processes"]) == 5 and result["judged"] and not growing(result)
    calls = sum(site["allocations"] for site in sites(result))
    assert calls > int(re.search(r"(\d+) requests in", load)[1])


def test_redis_through_a_background_save(traced, trace, tmp_path):
    address = tmp_path / "socket"

    def ask(*words):
        return execute("redis-cli", "-s", address, *words).stdout

    answers = []
    for name, way in ("native.rdb", []), ("traced.rdb", traced):
        options = ["--port", 0, "--unixsocket", address, "--dbfilename", name, "--save", ""]
        options += ["--enable-debug-command", "yes"]
        with started(*way, "redis-server", *options, cwd=tmp_path) as server:
            wait_until(address.exists)
            for batch in range(100):
                ask("debug", "populate", 500, f"batch{batch}", 1000)
                time.sleep(0.02)
                if batch == 80:
                    assert "started" in ask("bgsave")
            wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
            answers.append(ask("dbsize") + ask("get", "batch7:7"))
            used = int(re.search(r"used_memory:(\d+)", ask("info", "memory"))[1])
            ask("shutdown", "nosave")
            assert server.wait() == 0
        assert "40500 keys read" in execute("redis-check-rdb", tmp_path / name).stdout
    assert answers[0] == answers[1]
    result = whole_report(trace)
    server, saver = result["processes"]
    assert saver["ppid"] == server["pid"] and saver["peak_bytes"]["heap"] < 1e6
    assert server["peak_bytes"]["heap"] == pytest.approx(used, rel=0.1)
    assert "debugCommand" in functions(growing(result)[0])


def test_make_builds_seep(traced, trace, tmp_path):
    build = tmp_path / "build"
    for name, way in ("native", []), ("traced", traced):
        command = ["make", "-s", "-j4", "-C", ROOT, f"BUILD={build}", "CFLAGS=-O0"]
        assert execute(*way, *command, env={"MAKEFLAGS": ""}, timeout=900).stderr == ""
        build.rename(tmp_path / name)
    for product in "seep", "libseep.so":
        assert filecmp.cmp(tmp_path / "native" / product, tmp_path / "traced" / product, False)
    result = report(trace, "--top", 1, timeout=900)
    assert not warnings(result)
    compilers = [each for each in result["processes"] if each["command"][0].endswith("/cc1")]
    assert len(compilers) == len(list((tmp_path / "traced").rglob("*.o")))
    assert all(each["ended"] == "exit" and each["peak_bytes"]["heap"] > 1e5 for each in compilers)


def check_buffers(trace, allocator):
    result = whole_report(trace)
    assert live_bytes(report(trace, "--at", "peak"), allocator) == pytest.approx(
        300 * 100_000, rel=0.02
    )
    first = result["findings"][0]
    assert first["verdict"] == "growing"
    assert allocator in functions(first)


def test_a_jvm(traced, trace, tmp_path):
    execute("javac", "-d", tmp_path, HERE / "Buffers.java")
    same_output(traced, "java", "-Xmx128m", "-cp", tmp_path, "Buffers")
    check_buffers(trace, "Unsafe_AllocateMemory0")


def test_node_with_a_perf_map(traced, trace, tmp_path):
    same_output(traced, "node", HERE / "buffers.js")
    check_buffers(trace, "node::NodeArrayBufferAllocator::Allocate")

    named = tmp_path / "named"
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
    execute(SEEP, "run", "-q", "-o", named, "node", *flags, HERE / "buffers.js", cwd=tmp_path)
    result = report(named)
    Path(f"/tmp/perf-{result['processes'][0]['pid']}.map").unlink()
    assert any("keepBuffer" in name for site in sites(result) for name in functions(site))


@pytest.mark.parametrize("around", ["each rank", "mpirun"])
def test_two_mpi_ranks(traced, trace, tmp_path, around):
    program = tmp_path / "ranks"
    execute("mpicc", "-O2", "-g", f"-I{ROOT}/include", HERE / "ranks.c", "-o", program)
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
    for name, value in (
        ("plm", "isolated"),
        ("oob_tcp_if_include", "lo"),
        ("pml", "ob1"),
        ("btl", "self,vader"),
    ):
        mpirun += ["--mca", name, value]
    command = [*mpirun, *traced, program] if around == "each rank" else [*traced, *mpirun, program]
    assert execute(*command).stdout == execute(*mpirun, program).stdout == "399\n"
    result = whole_report(trace)
    (finding,) = growing(result)
    assert functions(finding)[0] == "keep_copy" and len(finding["pids"]) == 2
    assert finding["bytes_per_iteration"] == pytest.approx(2 * 80000, rel=0.1)
    assert live_bytes(result, "keep_copy") == 2 * 200 * 80000
