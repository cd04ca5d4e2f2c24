"""How much the repeats of one test may use up. What a leaking test takes is never given back, and
the rest of the suite still has to run."""

from __future__ import annotations

import os

from seep.recording import seconds_now

MOST_BYTES = 256 << 20
MOST_HANDLES = 128  # descriptors and threads


def resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as figures:
        return int(figures.read().split()[1]) * os.sysconf("SC_PAGESIZE")


def handles() -> int:
    return len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task"))


class Allowance:
    def __init__(self, seconds: float) -> None:
        self._deadline = seconds_now() + seconds
        self._bytes, self._handles = resident_bytes(), handles()

    @property
    def seconds_left(self) -> float:
        return self._deadline - seconds_now()

    @property
    def bytes_taken(self) -> int:
        return resident_bytes() - self._bytes

    @property
    def share_taken(self) -> float:
        """Of the memory or of the handles, whichever is more."""
        return max(self.bytes_taken / MOST_BYTES, (handles() - self._handles) / MOST_HANDLES)
