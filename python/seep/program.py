"""Finds and runs the `seep` program."""

from __future__ import annotations

import functools
import os
import shutil
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen  # as they are before any mock

# Variables that are meant for a program that the user traces, and not for seep's own commands.
NOT_PASSED_ON = ("LD_PRELOAD", "SEEP_")


class SeepError(Exception):
    """Its text says why seep cannot do something, and what to do."""


@functools.lru_cache(maxsize=None)
def find_program() -> str:
    """The one that was installed with this package, or else the one on PATH."""
    for prefix in Path(__file__).absolute().parents:
        if (prefix / "libexec/seep/libseep.so").exists() and (prefix / "bin/seep").exists():
            return str(prefix / "bin/seep")
    found = shutil.which("seep")
    if not found:
        raise SeepError("the seep program is not on PATH; install the seep-leaks wheel")
    return os.path.abspath(found)


def start(*arguments: object) -> Popen[str]:
    """Apart from the terminal, so that an interrupt of the caller does not end it."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(NOT_PASSED_ON)
    }
    try:
        return Popen(
            [find_program(), *map(str, arguments)],
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            encoding="utf-8",
            errors="replace",
            env=environment,
            cwd="/",
            start_new_session=True,
        )
    except OSError as error:
        raise SeepError(f"cannot run {find_program()}: {error.strerror}") from None


def run(*arguments: object) -> CompletedProcess[str]:
    with start(*arguments) as process:
        output, messages = process.communicate()
    return CompletedProcess(process.args, process.returncode, output, messages)


def complaint(messages: str) -> str:
    """The last thing that the program said, without its name."""
    lines = messages.strip().splitlines() or ["the seep program ended without a word"]
    return lines[-1].replace("seep: ", "", 1)


def output_of(*arguments: object) -> str:
    done = run(*arguments)
    if done.returncode:
        raise SeepError(complaint(done.stderr))
    return done.stdout
