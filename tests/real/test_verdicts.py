"""`seep check` with no flags and no marks, on real servers under uneven load."""

import os
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PROGRAMS, SEEP, execute, report, seep
from loads import WEB_SERVERS, redis, serving, web_server
from servers import conda, free_port

HERE = Path(__file__).parent
SEEDS = range(1, int(os.environ.get("ROUNDS", 1)) + 1)


def check_each_seed(tmp_path, record, status, at_once=5):
    """`record(folder, dice)` leaves a trace in folder/trace."""

    def check(seed):
        folder = tmp_path / str(seed)
        folder.mkdir()
        record(folder, random.Random(seed))
        return seep("check", folder / "trace", status=None)

    with ThreadPoolExecutor(at_once) as pool:
        results = list(pool.map(check, SEEDS))
    assert not [done.stdout for done in results if done.returncode != status]


@pytest.mark.parametrize(("lasting_share", "status"), [(0.01, 1), (0, 0)])
def test_redis_under_bursts_of_expiring_keys_and_then_idle(tmp_path, lasting_share, status):
    check_each_seed(tmp_path, redis(lasting_share, 20), status)


def test_a_healthy_redis_that_stops_with_its_load(tmp_path):
    check_each_seed(tmp_path, redis(0, 0), 0)


@pytest.fixture(scope="module")
def own_allocator_redis():
    return conda("redis", "redis-server=8.8") / "bin/redis-server"


def test_a_healthy_redis_with_its_allocator_built_in(tmp_path, own_allocator_redis):
    check_each_seed(tmp_path, redis(0, 5, own_allocator_redis), 0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("idle_seconds", [0, 10])
def test_a_leaking_redis_with_its_allocator_built_in(
    tmp_path, own_allocator_redis, idle_seconds, seed
):
    port, levels = free_port(), []
    command = [own_allocator_redis, "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with serving(tmp_path, port, command):
        with socket.create_connection(("127.0.0.1", port)).makefile("rwb") as link:
            (pid,) = {int(file.name.split("-")[-2]) for file in (tmp_path / "trace").glob("*.seep")}
            for batch in range(400 + 50 * seed):
                link.write(
                    b"".join(b"SET key%d-%d %s\r\n" % (batch, n, b"v" * 200) for n in range(100))
                )
                link.flush()
                assert all(link.readline() == b"+OK\r\n" for _ in range(100))
                status = Path(f"/proc/{pid}/status").read_text()
                levels.append(
                    (time.monotonic(), 1024 * int(status.split("RssAnon:")[1].split()[0]))
                )
                time.sleep(0.01)
        time.sleep(idle_seconds)
    (start, low), (end, high) = levels[0], levels[-1]
    result = report(tmp_path / "trace")
    leak = result["leaks"][0]
    assert leak["bytes_per_second"] == pytest.approx((high - low) / (end - start), rel=0.25)
    assert "alloc" not in leak["at"]["function"] and not result["unexplained"]["bytes_per_second"]
    assert seep("check", tmp_path / "trace", status=None).returncode in (1, 2)


@pytest.mark.parametrize("name", WEB_SERVERS)
def test_a_healthy_web_server(tmp_path, name):
    check_each_seed(tmp_path, web_server(name), 0, at_once=os.cpu_count())


def test_a_managed_heap_that_is_still_filling_says_so(tmp_path):
    java = ["java", "-Xms2g", "-Xmn1500m", HERE / "Garbage.java"]
    done = seep("check", "-o", tmp_path, "--", *java, status=2)
    assert "still filling" in " ".join(done.stdout.split())


def test_a_script_that_compiles_a_healthy_loop_and_runs_it(tmp_path):
    script = 'c++ -O2 -I "$1" "$0" -o scenes && ./scenes load_then_idle healthy "$2"'

    def record(folder, dice):
        arguments = [PROGRAMS / "gate/scenes.cpp", HERE.parents[1] / "include", dice.randint(1, 99)]
        execute(SEEP, "run", "-o", "trace", "--", "sh", "-c", script, *arguments, cwd=folder)

    check_each_seed(tmp_path, record, 0)
