"""Puts what `make install` installs into the wheel, to be unpacked under the environment's prefix.

So `seep` is the program itself. A launcher written in Python would change the signals and the
variables that the traced command inherits. SEEP_INSTALLED names a prefix that is ready.
"""

from __future__ import annotations

import os
import platform
import subprocess
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MACHINES = ("x86_64", "aarch64")
OLDEST_GLIBC = (2, 28)


def refusal(system: str, machine: str, libc: tuple[str, str]) -> str | None:
    """Why seep cannot run on such a host."""
    name, version = libc
    if system != "Linux" or machine not in MACHINES:
        return f"seep runs on Linux on x86-64 or aarch64, and this is {system} on {machine}"
    if name != "glibc":
        return "seep needs glibc, and this system has musl or another C library"
    if tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
        return f"seep needs glibc 2.28 or later, and this system has {version}"
    return None


class NativeFiles(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        why = refusal(platform.system(), platform.machine(), platform.libc_ver())
        if why:
            raise SystemExit(why)
        self.scratch = tempfile.TemporaryDirectory()
        prefix = os.environ.get("SEEP_INSTALLED") or self.install(self.scratch.name)
        build_data["force_include"][prefix] = f"seep_leaks-{self.metadata.version}.data/data"
        build_data.update(pure_python=False, tag=f"py3-none-linux_{platform.machine()}")

    def install(self, folder: str) -> str:
        places = [
            f"BUILD={folder}/build",
            f"PREFIX={folder}/prefix",
            "DESTDIR=",
            "SHIM_FOLDER=libexec/seep",
        ]
        make = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", "install", *places]
        if subprocess.run(make, cwd=self.root, check=False).returncode:
            raise SystemExit("seep did not build; scripts/packages.txt lists what it needs")
        return f"{folder}/prefix"
