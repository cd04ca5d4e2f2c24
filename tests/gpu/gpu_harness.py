"""What the GPU tests share, with hardware and without."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, compile_program, execute, sites

GPU = ROOT / "tests/gpu"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
TOOLKIT = Path(NVCC).resolve().parents[1] if NVCC else None

needs_toolkit = pytest.mark.skipif(not NVCC, reason="the CUDA toolkit (nvcc) is not installed")


def nvcc(source, output, *flags):
    rpath = ["-Xlinker", f"-rpath={TOOLKIT}/lib64"]
    execute(NVCC, "-g", f"-I{ROOT}/include", *rpath, *flags, source, "-o", output)
    return output


def simulated_driver(folder):
    """Builds the simulated libcuda.so.1 in `folder`, and returns that."""
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1"
    compile_program(GPU / "simulated_driver.c", folder / "libcuda.so.1", *flags)
    return folder


def totals(entries):
    """(key, bytes, blocks) entries, summed to {key: (bytes, blocks)} without the empty ones."""
    size, count = Counter(), Counter()
    for key, entry_bytes, entry_blocks in entries:
        size[key] += entry_bytes
        count[key] += entry_blocks
    return {key: (size[key], count[key]) for key in count if count[key]}


def ledger(result, prefix):
    """What a report has live in some domains, as {(domain, device): (bytes, blocks)}."""
    return totals(
        (
            (site["domain"], site.get("device", -1)),
            site["live_bytes"],
            site["live_blocks"],
        )
        for site in sites(result)
        if site["domain"].startswith(prefix)
    )


def gpu_warnings(result):
    return [text for text in result["warnings"] if re.search("GPU|CUDA|OpenCL", text)]


def table(name):
    """The lines of a table in shim/gpu, each as its macro's name and then its arguments."""
    text = (ROOT / "shim/gpu" / name).read_text()
    return [
        [macro, *(field.strip() for field in fields.split(","))]
        for macro, fields in re.findall(r"^([A-Z_]+)\((.*)\)$", text, re.M)
    ]


def parameters(text):
    """Splits a C parameter list. A callback becomes a plain pointer."""
    return [
        part.strip() for part in re.sub(r"\(\s*\*.*?\)\s*\(.*?\)", "*", text, flags=re.S).split(",")
    ]


def assert_in_c(folder, headers, claims, *flags):
    """Has the compiler check each claim, a constant expression."""
    lines = [f"#include <{header}>" for header in ("stddef.h", *headers)]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    (folder / "claims.c").write_text("\n".join(lines) + "\n")
    execute("cc", "-fsyntax-only", f"-I{ROOT}/shim", *flags, folder / "claims.c")
