"""Names for generated code, from a dump in LLVM's format. `make cases` reads Julia's own."""

import os
import platform
import struct
import sys

import pytest
from harness import report, seep, sites

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")

PROGRAM = """
import ctypes, mmap, os
code = mmap.mmap(-1, 4096, prot=7)
code.write(bytes.fromhex("55 4889e5 ffd6 5d c3"))  # makes a frame, and calls its second argument
start = ctypes.addressof(ctypes.c_char.from_buffer(code))
ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_void_p)(start)(123456, ctypes.CDLL(None).malloc)
print(os.getpid(), start)
"""


def test_whole_cut_and_stale_dumps(trace, tmp_path):
    done = seep("run", "-q", "--light", "-o", trace, "--", sys.executable, "-c", PROGRAM)
    pid, start = map(int, done.stdout.split())
    dump = tmp_path / f".debug/jit/llvm-IR-jit-1/jit-{pid}.dump"
    dump.parent.mkdir(parents=True)
    during_run = next(trace.iterdir()).stat().st_mtime

    def frame_from(content, written=during_run):
        dump.write_bytes(content)
        os.utime(dump, (written, written))
        result = report(trace, "--top", "50", env={"JITDUMPDIR": tmp_path})
        (site,) = (site for site in sites(result) if site["live_bytes"] == 123456)
        return site["stack"][0]

    def name_from(*arguments):
        return frame_from(*arguments)["function"] or ""

    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 0) + body

    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, 0)
    load = record(0, struct.pack("<II4Q", pid, pid, start, start, 8, 1) + b"julia_fill!_42\0")
    whole = header + record(2, bytes(70)) + load
    assert name_from(whole) == name_from(whole + load[:60]) == "fill!"
    assert name_from(whole[:-3]) == name_from(header + bytes(100)) == name_from(b"") == ""
    assert name_from(whole, during_run - 3600) == ""

    # The call is in code that was inlined from another file, after line 12.
    rows = [(0, 10, b"/app/main.jl"), (1, 12, b"/app/main.jl"), (4, 477, b"./boot.jl")]
    lines = b"".join(struct.pack("<Qii", start + 0x40 + at, n, 0) + f + b"\0" for at, n, f in rows)
    frame = frame_from(header + record(2, struct.pack("<QQ", start, len(rows)) + lines) + load)
    assert (frame["file"], frame["line"]) == ("/app/main.jl", 12)
