"""Puts what `make install` installs into the wheel, to be unpacked under the environment's prefix.

So `seep` is the program itself. A launcher written in Python would change the signals and the
variables that the traced command inherits. SEEP_INSTALLED names a prefix that is ready.

The metadata names each part of the wheel that is not seep's own, with its licence.
"""

from __future__ import annotations

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

MACHINES = ("x86_64", "aarch64")
OLDEST_GLIBC = (2, 28)
COMPILED_IN = {
    "zstd": "BSD-3-Clause",
    "xxHash": "BSD-2-Clause",
    "uthash": "BSD-1-Clause",
    "libiberty": "LGPL-2.1-or-later",
    "D3": "BSD-3-Clause AND ISC AND MIT AND Apache-2.0",
}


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


def parts() -> dict[str, str]:
    """Each with its licence. licences.py has described those that are bundled."""
    found = {f"{name} (compiled in)": licence for name, licence in COMPILED_IN.items()}
    prefix = os.environ.get("SEEP_INSTALLED")
    for origin in sorted(Path(prefix).glob("share/doc/seep/licences/*/ORIGIN")) if prefix else ():
        name, licence = origin.read_text().splitlines()[0].split(", under ")
        found[name] = licence
    return found


class Licences(MetadataHookInterface):  # type: ignore[misc]
    def update(self, metadata: dict[str, Any]) -> None:
        licences = {each for licence in parts().values() for each in licence.split(" AND ")}
        terms = (f"({each})" if " OR " in each else each for each in sorted(licences - {"MIT"}))
        metadata["license"] = " AND ".join(["MIT", *terms])
        lines = [
            Path(self.root, "README.md").read_text(encoding="utf-8"),
            "## Other code in this package\n\n| Part | Licence |\n|---|---|",
            *(f"| {name} | {licence} |" for name, licence in parts().items()),
        ]
        metadata["readme"] = {"content-type": "text/markdown", "text": "\n".join(lines) + "\n"}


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
