"""Replaces the corpus of the repository with the smallest traces of a recorded one. Needs root.

Usage: store.py FOLDER
"""

import lzma
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from cases import STORED, traces_in
from harness import SEEP, execute

BUDGET = 19_000_000
LARGEST_WHOLE = 300_000  # a larger trace keeps only its checkpoints
LEAST_BOUND = 1_000_000


def size_of(trace):
    return len(lzma.compress(b"".join(file.read_bytes() for file in files_of(trace)), preset=0))


def files_of(trace):
    return [file for file in trace.rglob("*") if file.is_file()]


def shrink(trace):
    """`seep watch` compacts it, for a trace of its own host that is over its bound."""
    bound = trace / "keep.seep-bound"
    bound.write_bytes(struct.pack("<6Q", LEAST_BOUND, 0, 0, 0, 0, 1))
    execute(
        "unshare", "-u", "sh", "-c", 'hostname host && "$0" watch "$1"', SEEP, trace, timeout=900
    )
    bound.unlink()


def main(recorded):
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(recorded, f"{scratch}/corpus"))
        sizes = {}
        for trace in traces_in(copy).values():
            if size_of(trace) > LARGEST_WHOLE:
                shrink(trace)
            sizes[trace] = size_of(trace)
        used = 0
        for trace in sorted(sizes, key=sizes.get):
            if (used := used + sizes[trace]) > BUDGET:
                shutil.rmtree(trace)
        shutil.rmtree(STORED, ignore_errors=True)
        STORED.mkdir()
        for group in {name.split("/")[0] for name in traces_in(copy)}:
            execute("tar", "-C", copy, "--sort=name", "-cJf", STORED / f"{group}.tar.xz", group)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
