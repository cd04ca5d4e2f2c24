"""One test that leaks, and one that only uses much memory. Run it with a plain `pytest`."""

from __future__ import annotations

import uuid

import pytest

seen: list[str] = []


def take_order() -> None:
    seen.append(f"order {uuid.uuid4()}")


@pytest.mark.no_leaks
def test_take_order() -> None:
    take_order()


@pytest.mark.no_leaks
def test_large_buffer() -> None:
    assert len(bytearray(50_000_000)) == 50_000_000
