"""Checks that need an NVIDIA GPU. `make test-gpu` runs them; GPU_PYTHON has PyTorch, CuPy or JAX."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from gpu_harness import GPU, TOOLKIT, ledger, needs_toolkit, nvcc  # noqa: E402
from harness import (  # noqa: E402
    BUILD,
    ROOT,
    SHIM,
    compile_program,
    execute,
    growing,
    live_bytes,
    report,
    seep,
    sites,
)
from loop_checks import assert_passes, assert_ran_out, assert_solved, record_loop  # noqa: E402

MIB = 1 << 20
PYTHON = os.environ.get("GPU_PYTHON", "python3")
NVIDIA_OPENCL = "libnvidia-opencl.so.1"
LOAD_OPENCL = f"import ctypes; ctypes.CDLL({NVIDIA_OPENCL!r})"
COUNT_DEVICES = """
import ctypes
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
raise SystemExit(cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)) or not count.value)
"""

pytestmark = pytest.mark.skipif(
    execute(sys.executable, "-c", COUNT_DEVICES, status=None).returncode != 0,
    reason="there is no NVIDIA GPU",
)


def run(folder, *command, env=None):
    """A command's output under seep, and the report on its GPU domains. The heap of a large
    library would make that gigabytes long."""
    trace = folder / "trace"
    done = seep("run", "-q", "-o", trace, "--", *command, env=env, timeout=60)
    peaks = [p["peak_bytes"] for p in report(trace, "--top", "1")["processes"]]
    families = {domain.split(".")[0] for peak in peaks for domain in peak if "." in domain}
    parts = [report(trace, "--top", "0", "--domain", family) for family in families]
    keys = "findings", "processes"
    return done.stdout, {key: [item for part in parts for item in part[key]] for key in keys}


def figure(output, label):
    return int(re.search(f"{label}: (\\d+)", output)[1])


@needs_toolkit
@pytest.mark.parametrize("flag", ["-cudart=static", "-cudart=shared", "-default-stream=per-thread"])
def test_runtime_leaks_count_once(tmp_path, flag):
    program = nvcc(GPU / "cuda_runtime.cu", tmp_path / "program", flag, "-arch=native")
    output, result = run(tmp_path, program)
    assert output == execute(program).stdout and "cudaFree(nullptr): 0" in output
    assert live_bytes(result, "leak_plain", "cuda.device") == 64 * MIB
    assert live_bytes(result, "leak_pitched", "cuda.device") == figure(output, "pitched bytes")
    assert live_bytes(result, "leak_others", "cuda.managed") == 3 * MIB
    assert live_bytes(result, "leak_others", "cuda.pinned") == 5 * MIB
    assert sum(site["live_blocks"] for site in sites(result, "leak_others", "cuda.event")) == 1
    assert live_bytes(result, "leak_async", "cuda.device") == 256 * MIB
    assert not sites(result, "capture", "cuda.device")
    assert live_bytes(result, "capture", "cuda.graph_memory") >= 7 * MIB


@needs_toolkit
def test_reset_spares_what_the_driver_spares(tmp_path):
    program = nvcc(GPU / "cuda_runtime.cu", tmp_path / "program", "-arch=native")
    output, result = run(tmp_path, program, "reset")
    assert live_bytes(result, domain="cuda.device") == 256 * MIB
    assert (
        figure(output, "plain block lives"),
        figure(output, "ordered block lives"),
    ) == (0, 1)
    assert (
        live_bytes(result, domain="cuda.managed") == live_bytes(result, domain="cuda.pinned") == 0
    )


@needs_toolkit
def test_linked_program_and_virtual_memory(tmp_path):
    program = nvcc(
        GPU / "cuda_linked.cu",
        tmp_path / "program",
        f"-L{TOOLKIT}/lib64/stubs",
        "-lcuda",
    )
    assert ledger(run(tmp_path, program)[1], "cuda.device") == {("cuda.device", 0): (69 * MIB, 2)}


@needs_toolkit
def test_example(tmp_path):
    program = nvcc(ROOT / "examples/cuda_frames.cu", tmp_path / "program", "-arch=native")
    found = {finding["domain"]: finding for finding in growing(run(tmp_path, program)[1], "render")}
    assert found["cuda.device"]["bytes_per_iteration"] == pytest.approx(MIB, rel=0.01)
    assert found["cuda.event"]["blocks_per_iteration"] == pytest.approx(1, rel=0.01)


@needs_toolkit
def test_runtime_is_handed_wrappers(tmp_path):
    """Also keeps the runtime's queries, which show what a new toolkit asks for."""
    program = nvcc(GPU / "cuda_runtime.cu", tmp_path / "program", "-arch=native")
    spy = compile_program(GPU / "cuda_spy.c", tmp_path / "spy.so", "-shared", "-fPIC")
    done = execute(program, env={"LD_PRELOAD": f"{spy}:{SHIM}", "SEEP_OUT": tmp_path / "trace"})
    (BUILD / "cuda-queries.txt").write_text(done.stderr)
    assert re.search(r"^cuMemAlloc \d+ \d libseep.so$", done.stderr, re.M)


def need(module):
    probe = f"import importlib.util as u; exit(not u.find_spec('{module}'))"
    if execute(PYTHON, "-c", probe, status=None).returncode:
        pytest.skip(f"{PYTHON} has no {module}")


def run_library(folder, module, script, **variables):
    """The script sets `figures`. It ends at once, so that they are still true at the end."""
    need(module)
    ending = "\nimport json, os; print(json.dumps(figures), flush=True); os._exit(0)"
    output, result = run(folder, PYTHON, "-c", script + ending, env=variables)
    return json.loads(output.splitlines()[-1]), result


@pytest.mark.parametrize("setting", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_torch(tmp_path, setting):
    script = """
import torch
def keep(): return [torch.ones(1 << 20, device="cuda") for _ in range(10)]
kept = keep()
with torch.profiler.profile(profile_memory=True):
    (kept[0].view(1024, 1024) @ kept[1].view(1024, 1024)).sum().item()
figures = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
"""
    (allocated, reserved), result = run_library(
        tmp_path, "torch", script, PYTORCH_CUDA_ALLOC_CONF=setting
    )
    if "Async" in setting:
        assert live_bytes(result, "keep", "cuda.device") == 40 * MIB
        return
    assert live_bytes(result, "keep", "pool.torch") == 40 * MIB
    assert live_bytes(result, domain="pool.torch") == allocated
    # cuBLAS has memory of its own, which does not come through the allocator's library.
    assert reserved == sum(
        site["live_bytes"]
        for site in sites(result, domain="cuda.device")
        if any("libc10_cuda" in (frame["module"] or "") for frame in site["stack"])
    )


def test_cupy(tmp_path):
    script = """
import cupy
kept = [cupy.empty(1 << 20) for _ in range(10)]
figures = cupy.get_default_memory_pool().total_bytes()
"""
    total, result = run_library(tmp_path, "cupy", script)
    assert live_bytes(result, domain="cuda.device") == total == 80 * MIB
    assert live_bytes(result, domain="pool.cupy") == total


@pytest.mark.parametrize("allocator", ["default", "platform"])
def test_jax(tmp_path, allocator):
    script = """
import jax.numpy as np
kept = [np.full(1 << 20, 1.0 * i).block_until_ready() for i in range(10)]
figures = sum(array.nbytes for array in kept)
"""
    total, result = run_library(tmp_path, "jax", script, XLA_PYTHON_CLIENT_ALLOCATOR=allocator)
    live = live_bytes(result, domain="cuda.device")
    assert live >= total and (allocator == "default" or live <= total + 64 * MIB)
    assert live_bytes(result, domain="pool.jax") == pytest.approx(total, rel=0.01)


def test_opencl_example(tmp_path):
    """Containers get the driver's library, but often not the file that names it."""
    if execute(sys.executable, "-c", LOAD_OPENCL, status=None).returncode:
        pytest.skip("NVIDIA's OpenCL driver is not installed")
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    (vendors / "nvidia.icd").write_text(NVIDIA_OPENCL + "\n")
    program = compile_program(ROOT / "examples/opencl_tiles.c", tmp_path / "program", "-lOpenCL")
    result = run(tmp_path, program, env={"OCL_ICD_VENDORS": f"{vendors}/"})[1]
    assert ledger(result, "opencl.memory") == {("opencl.memory", 0): (100 * MIB, 100)}


# ---- Plain runs of real loops ----

LOOP_CASES = {
    "torch_graph": ("torch", "pool.torch"),
    "torch_hook": ("torch", "pool.torch"),
    "torch_compiled": ("torch", "cuda.pinned"),
    "generate": ("transformers", "pool.torch"),
    "cupy_pool": ("cupy", "pool.cupy"),
    "jax_arrays": ("jax", "pool.jax"),
    "numba_arrays": ("numba", "cuda.device"),
}


@pytest.mark.parametrize("name", LOOP_CASES)
def test_leaking_loop(tmp_path, name):
    module, domain = LOOP_CASES[name]
    need(module)
    truth = record_loop(tmp_path / "trace", PYTHON, name, "leaky")
    assert_solved(tmp_path / "trace", name, domain, truth["bytes_per_iteration"])


@pytest.mark.parametrize("name", LOOP_CASES)
def test_healthy_loop_passes(tmp_path, name):
    need(LOOP_CASES[name][0])
    record_loop(tmp_path / "trace", PYTHON, name, "fixed")
    assert_passes(tmp_path / "trace", name)


@pytest.mark.parametrize("framework", ["torch", "cupy", "jax"])
def test_a_pool_that_runs_out(tmp_path, framework):
    if execute(PYTHON, "-c", f"import {framework}", status=None).returncode:
        pytest.skip(f"{PYTHON} has no {framework}")
    job = "--", PYTHON, GPU / "runs_out.py", framework
    seep("run", "-q", "-o", tmp_path / "dies", *job, "dies", status=1, timeout=600)
    # JAX's error has no size.
    size = None if framework == "jax" else 1024 * MIB
    found = assert_ran_out(tmp_path / "dies", f"pool.{framework}", size)
    parts = [part for name, part in found["device"].items() if name != "largest_gap_bytes"]
    assert sum(filter(None, parts)) == pytest.approx(found["limit_bytes"], rel=0.02)
    seep("run", "-q", "-o", tmp_path / "searches", *job, "searches", timeout=600)
    assert report(tmp_path / "searches", "--top", 1)["out_of_memory"] is None
