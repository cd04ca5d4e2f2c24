"""Fixtures that get in seep's way, or fail as they are torn down."""

from unittest import mock

import pytest

kept = []


def add(a, b):
    """
    >>> add(1, 2)
    3
    """
    return a + b


@pytest.fixture(scope="module")
def wide():
    with mock.patch("subprocess.Popen"), mock.patch.dict("os.environ", PATH=""):
        yield
    print("noise")
    raise RuntimeError("wide")


@pytest.fixture
def narrow():
    yield
    raise RuntimeError("narrow")


@pytest.mark.no_leaks(iterations=20)
def test_leaks(wide):
    kept.append(bytearray(1000))


def test_both_fail(wide, narrow):
    pass
