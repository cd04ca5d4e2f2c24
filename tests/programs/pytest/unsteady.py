"""Tests that other plug-ins run in their own way."""

import itertools
import time

import pytest

runs = {name: itertools.count() for name in ("healthy", "leaky")}
kept = []


@pytest.fixture(scope="module")
def wide():
    print("wide is set up")
    yield
    print("wide is torn down")


@pytest.mark.no_leaks
@pytest.mark.flaky(reruns=1)
def test_flaky_and_healthy(wide):
    assert next(runs["healthy"]) not in (0, 2, 3, 4, 20)


@pytest.mark.no_leaks(iterations=20)
@pytest.mark.flaky(reruns=2)
def test_flaky_and_leaky(wide):
    assert next(runs["leaky"]) not in (0, 1, 10)
    kept.append(bytearray(5000))


@pytest.mark.no_leaks
@pytest.mark.flaky(reruns=2)
def test_flaky_and_broken(wide):
    raise RuntimeError("always")


@pytest.mark.no_leaks(iterations=100)
@pytest.mark.timeout(3)
def test_timed_as_one_run():
    time.sleep(0.03)


@pytest.mark.no_leaks
@pytest.mark.timeout(2)
def test_timed_and_stuck(runs=itertools.count()):  # noqa: B008
    time.sleep(600 * next(runs))
