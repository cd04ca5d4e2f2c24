"""Tests that keep nothing, though pytest or a bounded cache may."""

import asyncio
import functools
import itertools
import logging
import threading
import unittest
import warnings
from unittest import mock

import pytest

numbers = itertools.count()
set_up = []


@pytest.fixture(scope="module")
def wide():
    set_up.append(1)
    yield
    print("torn down after", len(set_up))


@functools.lru_cache(100)
def cached(number):
    return str(number) * 3


def test_logs_prints_and_warnings(caplog, record_property, wide):
    logging.getLogger("app").warning("request %d", next(numbers))
    print("once")
    warnings.warn(f"old {next(numbers)}", DeprecationWarning, stacklevel=1)
    record_property("number", next(numbers))
    assert len(caplog.records) == 1


def test_fixtures_are_new_each_time(tmp_path, monkeypatch, capsys):
    (tmp_path / "folder").mkdir()
    monkeypatch.setenv("NAME", "value")


def test_garbage_mocks_and_threads():
    cycle = [bytearray(1000), mock.Mock()]
    cycle.append(cycle)
    thread = threading.Thread(target=cycle[1])
    thread.start()
    thread.join()


def test_a_cache_that_fills():
    cached(next(numbers))


@pytest.mark.asyncio
async def test_async():
    await asyncio.sleep(0)


class TestMethods:
    def test_a_new_instance(self, wide):
        assert not vars(self)
        self.seen = True


class Case(unittest.TestCase):
    def test_a_new_instance(self):
        assert not hasattr(self, "seen")
        self.seen = True
