"""Optional calls from a traced program to seep. Without libseep.so in the process they do nothing."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Callable, Iterable, Iterator, TypeVar

__all__ = ["iterate", "mark"]

_Item = TypeVar("_Item")

_mark: Callable[[bytes], None] | None = None


def _find_shim() -> None:
    global _mark
    # PyDLL keeps the GIL, so a mark does not hand the turn to another thread.
    found = getattr(ctypes.PyDLL(None), "seep_mark", None) if os.name == "posix" else None
    if found is not None:
        found.argtypes, found.restype = [ctypes.c_char_p], None
    _mark = found


_find_shim()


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


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext seep` calls."""
    from seep import notebook

    notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from seep import notebook

    notebook.unload(shell)
