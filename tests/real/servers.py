"""Starts real servers on this machine, and waits for them."""

import shutil
import socket
import time
from pathlib import Path

from harness import ROOT, execute


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


NGINX = """daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server { listen 127.0.0.1:PORT reuseport; location / { return 200 "hello $uri"; } }
}"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def nginx_command(folder, port):
    (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    return [program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]


def conda(name, *packages):
    """The folder of a conda-forge environment, which is made on first use."""
    return Path(
        execute(ROOT / "scripts/conda-environment", name, *packages, timeout=900).stdout.strip()
    )
