"""Twenty healthy programs under load.

Each takes a folder and a free port, and gives the arguments of `seep check` that run it there.
"""

import contextlib
import os
import sys
from pathlib import Path

from harness import ROOT, SEEP, compile_program, execute
from processes import started
from servers import accepts, conda, free_port, nginx_command, wait_until

HERE = Path(__file__).parent
PINS = """django==5.2.20 gunicorn==27.0.1 celery==5.7.0 redis==8.2.1 flask==3.1.3 fastapi==0.170.4
    uvicorn==0.58.0 pandas==3.1.2 scikit-learn==1.9.1 sqlalchemy==2.1.10 transformers==5.27.1"""
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__.rstrip("_")] = function


def python():
    folder = conda("healthy", "python=3.12", "pip", "pytorch-cpu=2.13")
    stamp = folder / ".pip-pins"
    if not stamp.exists() or stamp.read_text() != PINS:
        execute(folder / "bin/python", "-m", "pip", "install", "-q", *PINS.split(), timeout=900)
        stamp.write_text(PINS)
    return folder / "bin/python"


def under_requests(port, *command, seconds=8):
    return ["--load", f"wrk -t1 -c8 -d{seconds}s http://127.0.0.1:{port}/20", "--", *command]


def gunicorn(port, site, *flags):
    command = [python(), "-m", "gunicorn", "-w2", f"-b127.0.0.1:{port}", *flags]
    return under_requests(port, *command, f"{site}:application", seconds=15)


@program
def django(_, port):
    return gunicorn(port, "site_django")


@program
def flask(_, port):
    return gunicorn(port, "site_flask", "--threads=4", "--preload")


@program
def fastapi(_, port):
    flags = ["--port", port, "--log-level=warning", "site_fastapi:application"]
    return under_requests(port, python(), "-m", "uvicorn", *flags)


@program
def celery(*_):
    worker = [python(), "-m", "celery", "-A", "tasks:application", "worker", "-c2"]
    return ["--load", f"{python()} {HERE}/tasks.py", "--", *worker]


@program
def http_server(_, port):
    return under_requests(port, sys.executable, HERE.parent / "server.py", port)


for job in "transformers", "pandas", "sklearn", "sqlalchemy":
    PROGRAMS[job] = lambda *_, job=job: ["--", python(), HERE / "jobs.py", job]


@program
def node(_, port):
    return under_requests(port, "node", HERE.parent / "server.js", port, seconds=30)


@program
def jvm(_, port):
    return under_requests(port, "java", "-Xmx64m", HERE.parent / "Server.java", port, seconds=40)


@program
def nginx(folder, port):
    return under_requests(port, *nginx_command(folder, port))


@program
def haproxy(folder, port):
    (folder / "haproxy.cfg").write_text(
        f"frontend web\n mode http\n timeout client 5s\n bind 127.0.0.1:{port}\n"
        " http-request return status 200 content-type text/plain lf-string %[path]\n"
    )
    return under_requests(port, "/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg")


@program
def redis(_, port):
    client = f"redis-benchmark -q -p {port} -n 150000 -r 1000 -t set,get,incr,hset"
    return ["--load", client, "--", "redis-server", "--bind", "127.0.0.1", "--port", port]


@program
def memcached(_, port):
    client = f"{sys.executable} {HERE}/memcached_client.py {port}"
    return ["--load", client, "--", "memcached", "-m8", "-l127.0.0.1", f"-p{port}"]


@program
def postgresql(folder, port):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    options = ["-D", "data", "-k", folder, "-p", port, "-h", "127.0.0.1", "-F"]
    bench = [tools / "pgbench", "-h", folder, "-p", port, "-U", "bench", "postgres"]
    unprivileged(tools / "initdb", "-N", "-U", "bench", "data", cwd=folder)
    start = [tools / "pg_ctl", "-D", "data", "-l", "log", "-o", " ".join(map(str, options))]
    unprivileged(*start, "start", cwd=folder)
    execute(*bench, "-i", "-s2")
    unprivileged(tools / "pg_ctl", "-D", "data", "stop", cwd=folder)
    client = " ".join(map(str, [*bench, "-c4", "-T20"]))
    return ["--load", client, "--", tools / "postgres", *options]


@program
def make(folder, _):
    return ["--", "make", "-s", "-j2", "-C", ROOT, f"BUILD={folder}", folder / "libseep.so"]


@program
def sqlite(folder, _):
    step = """begin; with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
        insert into t select i, hex(randomblob(40)) from n;
        select count(distinct substr(b, 1, 3)) from t; delete from t where a % 7; commit;
        delete from t;\n"""
    start = "pragma synchronous = off; create table t(a, b); create index i on t(b);\n"
    (folder / "steps.sql").write_text(start + step * 400)
    return ["--", "sqlite3", "data.db", ".read steps.sql"]


@program
def perl(*_):
    return ["--", "perl", HERE / "words.pl"]


@program
def ruby(*_):
    return ["--", "ruby", HERE / "words.rb"]


def unprivileged(*command, **options):
    """PostgreSQL and memcached refuse to run as root."""
    prefix = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    return execute(*prefix, *command, **options)


@contextlib.contextmanager
def broker():
    port = free_port()
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""):
        wait_until(lambda: accepts(port))
        yield f"redis://127.0.0.1:{port}"


def check(name, folder, leaks=False):
    """Runs `seep check` with no budget, and leaves its trace in folder/trace."""
    arguments = PROGRAMS[name](folder, free_port())
    if leaks:
        planted = compile_program(HERE / "planted.c", folder / "planted.so", "-shared", "-fPIC")
        preload = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{planted}" exec "$@"', "sh"]
        at = arguments.index("--") + 1
        arguments[at:at] = preload
    with broker() if name == "celery" else contextlib.nullcontext("") as address:
        env = {"PYTHONPATH": HERE, "BROKER": address, "MAKEFLAGS": ""}
        options = {"cwd": folder, "env": env, "status": None, "timeout": 600}
        return unprivileged(SEEP, "check", "-o", "trace", *arguments, **options)
