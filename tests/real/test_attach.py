"""`seep attach` on real servers under load. `make test-attach` runs these."""

import itertools
import socket
import sys
import time
from pathlib import Path

import pytest
from attach_harness import attach, holder, holds_trace, needs_ptrace
from harness import SEEP, execute, report, seep
from processes import started
from servers import accepts, conda, free_port, nginx_command, wait_until

pytestmark = needs_ptrace
HERE = Path(__file__).parent


def attach_thrice(trace, pid, *flags):
    for seconds in "100ms", "100ms", "5s":
        assert "cannot" not in attach(trace, pid, seconds, *flags).stderr
    result = report(trace)
    assert not result["gaps"] and not any(holds_trace(one["pid"]) for one in result["processes"])
    return result


def gunicorn_command(_, port):
    bind = f"127.0.0.1:{port}"
    return [sys.executable, "-m", "gunicorn", "-w2", "-b", bind, "--chdir", HERE, "leaky_app:app"]


@pytest.mark.parametrize(
    ("command", "processes"),
    [
        (nginx_command, 3),
        (gunicorn_command, 3),
        (lambda _, port: ["java", "-Xmx64m", HERE / "Server.java", port], 1),
        (lambda _, port: ["node", HERE / "server.js", port], 1),
    ],
    ids=["nginx", "gunicorn", "jvm", "node"],
)
def test_no_request_fails(tmp_path, command, processes):
    port = free_port()
    with started(*command(tmp_path, port)) as server:
        wait_until(lambda: accepts(port))
        with started(
            "wrk", "-t1", "-c8", "-d1h", "--timeout=10s", f"http://127.0.0.1:{port}/1"
        ) as load:
            time.sleep(2)
            result = attach_thrice(tmp_path / "trace", server.pid, "--children")
            if processes > 1:
                attach(tmp_path / "master", server.pid, "1s")
                assert "unrecorded" in seep("check", tmp_path / "master", status=2).stdout
            load.send_signal(2)
            summary = load.communicate(timeout=60)[0]
        assert server.poll() is None
    assert "requests in" in summary and "Non-2xx" not in summary and "errors" not in summary
    assert len(result["processes"]) == processes
    if command is nginx_command:
        seep("check", tmp_path / "trace")
    if command is gunicorn_command:
        assert holder(result["leaks"][0]) == "leaky_app.seen[…]"


def test_redis(tmp_path):
    port = free_port()
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as server:
        wait_until(lambda: accepts(port))
        command = ["-p", port, "-c", 4, "-n", 1 << 30, "-r", 1 << 30, "-d", 100, "-t", "set", "-q"]
        with started("redis-benchmark", *command, stdout=None) as load:
            time.sleep(2)
            leak = attach_thrice(tmp_path / "trace", server.pid)["leaks"][0]
            assert load.poll() is None  # it ends at the first error
        with socket.create_connection(("127.0.0.1", port)) as link:
            link.sendall(b"PING\r\n")
            assert link.recv(16) == b"+PONG\r\n"
        assert "total_error_replies:0" in execute("redis-cli", "-p", port, "info").stdout
    assert leak["verdict"] == "growing" and holder(leak).startswith("server")


def test_julia(tmp_path):
    julia = conda("julia-1.12", "julia=1.12") / "bin/julia"
    with started(julia, "--startup-file=no", "-t2", HERE / "echo.jl") as process:

        def ask(number):
            print(number, file=process.stdin, flush=True)
            assert int(process.stdout.readline()) == number * 20_000

        ask(0)
        for seconds in "100ms", "100ms", "5s":
            command = ["attach", "--force", "-o", tmp_path, "--for", seconds, process.pid]
            with started(SEEP, *command) as recorder:
                for number in itertools.takewhile(
                    lambda _: recorder.poll() is None, itertools.count()
                ):
                    ask(number)
                    time.sleep(0.005)
            assert recorder.returncode == 0
    leak = report(tmp_path)["leaks"][0]
    assert leak["bytes_per_iteration"] == pytest.approx(160_000, rel=0.1)
    assert holder(leak) == "Main.kept"
