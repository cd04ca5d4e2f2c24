"""Records the Python process that is running, for the pytest plug-in and the notebook magics.

The process loads the shim by itself, and starts a `seep attach` that wakes it. Only snapshots of
the holders need the permission to trace.
"""

from __future__ import annotations

import ctypes
import functools
import os
import select
import time
from typing import Any

import seep
from seep import program
from seep.program import SeepError

LATE_MARK = "/./././"  # as in include/attach_protocol.h
# Seconds: between calls of the shim while seep starts or stops, and for it to start.
POLL_TIME = 0.001
PATIENCE = 60


def seconds_now() -> float:
    """Not time.monotonic, which a test may have frozen."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


@functools.lru_cache(maxsize=None)
def load_shim() -> Any:
    """Returns the process's symbols, with the shim's among them. It sleeps until it is woken."""
    process = ctypes.CDLL(None)
    if hasattr(process, "seep_answer"):
        return process
    folder, name = os.path.split(program.output_of("--shim").rstrip("\n"))
    try:
        shim = ctypes.CDLL(folder + LATE_MARK + name, os.RTLD_NOW)
        # It becomes global only once it has hidden the hooks that have no use here.
        ctypes.CDLL(folder + LATE_MARK + name, os.RTLD_NOW | os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    except OSError as error:
        raise SeepError(f"{error}; install a seep that was built for this system") from None
    shim.seep_share_wake_flag()
    seep._find_shim()
    return process


class Recording:
    """Runs from its construction until `stop`. `options` are those of `seep attach`."""

    def __init__(self, folder: str, *options: str) -> None:
        self.folder = folder
        self._process = load_shim()
        ctypes.PyDLL(None).seep_join_python(ctypes.pythonapi.Py_GetVersion)
        if self._process.seep_answer():
            raise SeepError(
                "seep is recording this process already; read that trace with seep report, "
                "or start the process without seep"
            )
        self._seep = program.start(
            "attach", "-q", "--alone", "--force", "-o", folder, *options, os.getpid()
        )
        deadline = seconds_now() + PATIENCE
        while not self._process.seep_answer():
            if self._wait() or seconds_now() > deadline:
                self._seep.kill()
                raise SeepError(program.complaint(self._seep.communicate()[1]))
        self._start = seconds_now()

    def _wait(self) -> bool:
        """Returns whether seep has ended."""
        select.select([], [], [], POLL_TIME)
        return self._seep.poll() is not None

    @property
    def is_running(self) -> bool:
        return self._seep.poll() is None

    @property
    def seconds(self) -> float:
        """The time in the trace."""
        return seconds_now() - self._start

    def stop(self) -> None:
        self._seep.terminate()
        while not self._wait():
            self._process.seep_answer()
        self._seep.communicate()
