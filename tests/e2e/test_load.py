"""--for and --load, on a server of the test's own."""

import socket
import sys

import pytest
from harness import one_line, report, seep

# It loads its data for a while before it listens.
SERVER = """
import socket, sys, time
index = [(str(n), time.sleep(0.001)) for n in range(300)]
kept = []
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
    while link := server.accept()[0]:
        with link:
            link.sendall(reply := bytes(5000))
        kept += [reply] * (sys.argv[2] == "leaky")
"""
CLIENT = """
import os, socket, sys, time
assert "libseep" not in os.environ.get("LD_PRELOAD", "") and os.path.isdir(os.environ["SEEP_OUT"])
for _ in range(300):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as link:
        link.recv(5000, socket.MSG_WAITALL), time.sleep(0.001)
"""


@pytest.fixture
def served(tmp_path):
    """served(form) gives the client's shell command, and the server's words."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (tmp_path / "server.py").write_text(SERVER)
    (tmp_path / "client.py").write_text(CLIENT)
    client = f"{sys.executable} {tmp_path}/client.py {port}"
    return lambda form: (client, [sys.executable, tmp_path / "server.py", port, form])


@pytest.mark.parametrize("form, status", [("leaky", 1), ("healthy", 0)])
def test_a_server_is_judged_under_its_load(served, trace, form, status):
    client, server = served(form)
    seep("check", "-o", trace, "--load", client, "--", *server, status=status)
    (process,) = report(trace)["processes"]
    assert process["signal"] == 15
    assert process["stretches"][0]["from_seconds"] > 0.3


def test_a_server_that_a_shell_started_is_ended_too(served, trace):
    client, server = served("healthy")
    seep("run", "-o", trace, "--load", client, "--", "sh", "-c", '"$@"; true', "sh", *server)
    assert "running" not in [each["ended"] for each in report(trace)["processes"]]


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_client_that_fails_gives_3(served, trace, command):
    done = seep(command, "-o", trace, "--load", "exit 7", "--", *served("healthy")[1], status=3)
    assert "the client of --load failed with status 7" in done.stdout + done.stderr


def test_a_command_that_ends_before_its_load_gives_3():
    assert "foreground" in seep("check", "--load", "true", "--", "true", status=3).stdout


def test_for_ends_the_command_and_that_is_no_failure(trace):
    script = "import time\nkept = []\nwhile True: kept.append(bytes(999)), time.sleep(0.001)"
    seep("run", "-o", trace, "--for", " 0.7 S", "--", sys.executable, "-c", script)
    assert report(trace)["processes"][0]["signal"] == 15
    seep("check", trace, status=1)


def test_for_leaves_a_command_that_ends_sooner_its_own_status(trace):
    seep("run", "-o", trace, "--for", "1h", "--", "sh", "-c", "exit 9", status=9)


@pytest.mark.long
def test_for_cuts_a_client_short(served, trace):
    seep("run", "-o", trace, "--for", "4s", "--load", "sleep 600", "--", *served("healthy")[1])


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--for", "soon", "--", "true"], ["--for", "soon"]),
        (["--for", "0s", "--", "true"], ["--for", "0s"]),
        (["--load", " ", "--", "true"], ["--load", "shell command"]),
        (["--for", "1s", "trace"], ["need a command"]),
    ],
)
def test_bad_usage(arguments, words):
    one_line(seep("check", *arguments, status=2), *words)
