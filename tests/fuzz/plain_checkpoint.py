"""Prints a checkpoint's parts uncompressed, and then the start of its trace file, for reader.c."""

import struct
import subprocess
import sys
from pathlib import Path

HEADER = struct.Struct("<8s24x" + "Q8x" * 3)
TRACE_BYTES = 20_000


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


data = Path(sys.argv[1]).read_bytes()
out, *sizes = HEADER.unpack_from(data)
offset = HEADER.size
for size in sizes:
    part = subprocess.check_output(["zstd", "-dc"], input=data[offset : offset + size])
    out += varint(len(part)) + part
    offset += size
out += Path(sys.argv[1].removesuffix("-checkpoint")).read_bytes()[:TRACE_BYTES]
sys.stdout.buffer.write(out)
