"""A test that leaks and one that does not, and the others that a marker can meet."""

import asyncio
import itertools
import os
import time

import pytest

numbers = itertools.count()
names, same, tasks, rows, large, ran, known, rare = [], [], [], [], [], [], [], []


@pytest.fixture(scope="module")
def store():
    return []


@pytest.mark.no_leaks
def test_appends_a_short_string():
    names.append(f"user {next(numbers)}")  # keeps a name


@pytest.mark.no_leaks
def test_drops_a_large_object():
    assert bytearray(20_000_000)


def test_leaks_unmarked():
    same.append("again")


@pytest.mark.no_leaks
def test_appends_the_same_string():
    same.append("again")


@pytest.mark.no_leaks(iterations=40)
@pytest.mark.asyncio
async def test_keeps_a_task():
    tasks.append(asyncio.current_task())


@pytest.mark.no_leaks(iterations=40)
def test_fills_a_fixture(store):
    store.append(bytearray(100))


@pytest.mark.no_leaks
def test_leaves_a_file_open():
    os.open(os.devnull, os.O_RDONLY)


@pytest.mark.no_leaks
def test_keeps_much():
    large.append(b"x" * 20_000_000)
    assert len(large) < 40


@pytest.mark.parametrize(
    "size",
    [
        pytest.param(100, marks=pytest.mark.no_leaks(max_growth="1KiB/iter", iterations=50)),
        pytest.param(5000, marks=pytest.mark.no_leaks(" 1 kib/ITER", iterations=50)),
    ],
)
def test_budget(size):
    rows.append(bytearray(size))


@pytest.mark.xfail(strict=True, raises=pytest.fail.Exception)
@pytest.mark.no_leaks(iterations=40)
def test_a_known_leak():
    known.append(bytearray(100))


@pytest.mark.no_leaks
def test_fails_anyway():
    assert "mine" == "yours"


@pytest.mark.no_leaks
def test_bad_when_repeated():
    ran.append(1)
    assert len(ran) == 1


@pytest.mark.no_leaks
def test_bad_slow():
    time.sleep(1.1)


@pytest.mark.no_leaks(max_growth="a lot")
def test_bad_budget():
    pass


@pytest.mark.no_leaks(iterations=3)
def test_bad_count():
    pass


@pytest.mark.no_leaks(limit=1)
def test_bad_name():
    pass


@pytest.mark.no_leaks
def test_leaks_now_and_then():
    if next(numbers) % 20 == 0:
        rare.append(bytearray(100_000))


@pytest.mark.no_leaks(iterations=40)
def test_leaks_through_a_helper(monkeypatch):
    monkeypatch.setenv("TOKEN", str(next(numbers)) * 1000)


@pytest.mark.no_leaks("os.descriptor=2/iter", iterations=20)
@pytest.mark.parametrize("size", [0, 5000])
def test_budget_for_one_domain(size):
    os.open(os.devnull, os.O_RDONLY)
    size and rare.append(bytearray(size))
