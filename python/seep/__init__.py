"""Optional calls from a traced program to seep. Without libseep.so in the process they do nothing."""

from __future__ import annotations

import ctypes
import os
from typing import Iterable, Iterator, TypeVar

__all__ = ["iterate", "mark"]

_Item = TypeVar("_Item")


# PyDLL keeps the GIL, so a mark does not hand the turn to another thread.
_mark = getattr(ctypes.PyDLL(None), "seep_mark", None) if os.name == "posix" else None
if _mark is not None:
    _mark.argtypes, _mark.restype = [ctypes.c_char_p], None


def mark(label: object = "") -> None:
    """Says that one iteration ended. The trace keeps the first 64 bytes of `str(label)`."""
    if _mark is not None:
        _mark(label if isinstance(label, bytes) else str(label).encode(errors="replace"))


def iterate(items: Iterable[_Item], label: object = "") -> Iterator[_Item]:
    """Yields the items, and sets a mark each time the loop's body has finished with one."""
    iterator = iter(items)
    while True:
        try:
            # No variable holds the item, so it lives no longer than in the plain loop.
            slot = [next(iterator)]
        except StopIteration:
            return
        yield slot.pop()
        mark(label)
