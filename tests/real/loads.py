"""Real servers under uneven load. Each `record(folder, dice)` leaves a trace in folder/trace."""

import contextlib
import socket
import sys
import time
from pathlib import Path

from harness import SEEP, execute
from processes import started
from servers import accepts, free_port, nginx_command, wait_until

HERE = Path(__file__).parent


@contextlib.contextmanager
def serving(folder, port, command):
    with started(SEEP, "run", "-q", "-o", "trace", "--", *command, cwd=folder) as server:
        wait_until(lambda: accepts(port))
        yield
        server.terminate()
        server.communicate(timeout=60)


def redis(lasting_share, idle_seconds, program="redis-server"):
    def record(folder, dice):
        port = free_port()

        def set_keys():
            for _ in range(50):
                expiry = "" if dice.random() < lasting_share else f" PX {dice.randint(100, 500)}"
                value = "v" * dice.randint(50, 300)
                link.write(f"SET key{dice.getrandbits(60)} {value}{expiry}\r\n".encode())
            link.flush()
            assert all(link.readline() == b"+OK\r\n" for _ in range(50))

        command = [program, "--bind", "127.0.0.1", "--port", port, "--save", ""]
        with serving(folder, port, command):
            with socket.create_connection(("127.0.0.1", port)).makefile("rwb") as link:
                for _ in range(50):
                    for _ in range(dice.randint(10, 100)):
                        set_keys()
                    time.sleep(dice.uniform(0, 0.4))
            time.sleep(idle_seconds)

    return record


def go_command(folder, port):
    execute("go", "build", "-o", folder / "server", HERE / "server.go", env={"GOPROXY": "off"})
    return [folder / "server", port]


def jvm_command(_, port):
    return ["java", "-Xmx64m", HERE / "Server.java", port]


# How to start each, and the bursts of a second that it takes to be warm for most of its run.
WEB_SERVERS = {
    "nginx": (nginx_command, 10),
    "node": (lambda _, port: ["node", HERE / "server.js", port], 40),
    "python": (lambda _, port: [sys.executable, HERE / "server.py", port], 10),
    "jvm": (jvm_command, 40),
    "go": (go_command, 20),
}


def web_server(name):
    command, bursts = WEB_SERVERS[name]

    def record(folder, dice):
        port = free_port()
        with serving(folder, port, command(folder, port)):
            for _ in range(bursts):
                address = f"http://127.0.0.1:{port}/{dice.randint(1, 100)}"
                load = execute("wrk", "-t1", f"-c{dice.randint(1, 16)}", "-d1s", address)
                assert "Non-2xx" not in load.stdout
                time.sleep(dice.uniform(0, 0.5))

    return record
