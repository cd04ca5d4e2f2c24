"""Copies the libraries that an installed seep needs from a conda environment.

They go beside the shim, in libexec/seep. Each program finds them by a path in its own file, so no
variable is set that a traced command could inherit. auditwheel's own copies would be in
site-packages, to which there is no fixed way from bin.

Usage: bundle.py ENVIRONMENT PREFIX
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

UNWINDER = "libunwind.so.8"  # the shim loads it on request, in a namespace of its own


def patchelf(*arguments: object) -> str:
    return subprocess.check_output(["patchelf", *map(str, arguments)], text=True)


def bundle(program: Path, source: Path, folder: Path, search_path: str) -> None:
    """Gives `program` all that it needs from `source`, which has no part of glibc."""
    needed = [
        name for name in patchelf("--print-needed", program).split() if (source / name).exists()
    ]
    patchelf("--remove-rpath", program)
    if needed:
        # An RPATH, unlike a RUNPATH, comes before the user's LD_LIBRARY_PATH.
        patchelf("--force-rpath", "--set-rpath", search_path, program)
    for name in needed:
        copy_library(name, source, folder)


def copy_library(name: str, source: Path, folder: Path) -> None:
    if not (folder / name).exists():
        shutil.copy(source / name, folder / name)
        bundle(folder / name, source, folder, "$ORIGIN")


def main(environment: Path, prefix: Path) -> None:
    source, folder = environment / "lib", prefix / "libexec/seep"
    patchelf("--remove-rpath", folder / "libseep.so")
    bundle(prefix / "bin/seep", source, folder, "$ORIGIN/../libexec/seep")
    copy_library(UNWINDER, source, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
