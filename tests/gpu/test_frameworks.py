"""Real PyTorch, JAX and CuPy with no GPU. `make test-frameworks` runs these."""

import ctypes
import json
import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from gpu_harness import GPU, assert_in_c, ledger, simulated_driver, table  # noqa: E402
from harness import (  # noqa: E402
    BUILD,
    ROOT,
    compile_program,
    execute,
    live_bytes,
    record,
    report,
    seep,
)
from loop_checks import assert_passes, assert_ran_out, assert_solved, record_loop  # noqa: E402

KIB, MIB = 1 << 10, 1 << 20
# xla-cpu-pjrt is XLA's CPU plug-in. JAX's own CPU build has that code linked in, behind no table.
ARRAYS = "jax==0.12.2 jax-cuda13-pjrt==0.12.1 xla-cpu-pjrt==0.0.1 cupy-cuda13x==14.2.0"


def environment(name, *packages):
    done = execute(ROOT / "scripts/conda-environment", name, *packages, timeout=1800)
    return Path(done.stdout.strip())


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("DEVICE", "cpu")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return simulated_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session")
def torch():
    return environment("torch", *os.environ["TORCH_PACKAGES"].split()) / "bin/python"


@pytest.fixture(scope="session")
def arrays():
    python = environment("arrays", "python=3.12", "pip") / "bin/python"
    execute(python, "-m", "pip", "install", "-q", *ARRAYS.split(), "pytest", timeout=1800)
    return python


def package_file(python, pattern):
    (path,) = python.parents[1].glob(f"lib/python3.12/site-packages/{pattern}")
    return path


# ---- PyTorch ----

TORCH_LOOPS = {
    "torch_graph": ("heap", None),
    "torch_hook": ("heap", 32 * KIB),
    "generate": ("heap", 72_192),
    "torch_compiled": ("os.shared", 128 * KIB),
}


@pytest.mark.parametrize("name", TORCH_LOOPS)
def test_torch_leak(torch, trace, name):
    record_loop(trace, torch, name, "leaky")
    assert_solved(trace, name, *TORCH_LOOPS[name])


@pytest.mark.parametrize("name", TORCH_LOOPS)
def test_healthy_torch_loop_passes(torch, trace, tmp_path, name):
    record_loop(trace, torch, name, "fixed", TORCHINDUCTOR_CACHE_DIR=tmp_path / "compiled")
    assert_passes(trace, name)


@pytest.fixture(scope="session")
def simulated_pool(torch, driver, tmp_path_factory):
    folder, prefix = tmp_path_factory.mktemp("pool") / "site-packages", torch.parents[1]
    folder.mkdir()
    flags = [
        "-std=c++20",
        "-shared",
        "-fPIC",
        "-g0",
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
    ]
    flags += ["-lc10", driver / "libcuda.so.1", f"-Wl,-rpath,{prefix}/lib:{driver}"]
    return compile_program(GPU / "simulated_torch_pool.cpp", folder / "libc10_cuda.so", *flags)


def test_the_simulated_pool_passes_the_linter(torch):
    headers = "-isystem", torch.parents[1] / "include"
    execute("clang-tidy", GPU / "simulated_torch_pool.cpp", "--", "-std=c++20", *headers)


@pytest.mark.parametrize("name", ["torch_graph", "torch_hook", "generate"])
def test_torch_leak_in_a_simulated_pool(torch, simulated_pool, trace, name):
    truth = record_loop(trace, torch, name, "leaky", SIMULATED_POOL=simulated_pool)
    _, screen = assert_solved(trace, name, "pool.torch", truth["bytes_per_iteration"])
    assert "Pool::" not in screen.split("parts:")[0] and "of its reserve" in screen


# ---- JAX ----


def test_jax_leak(arrays, trace):
    record_loop(trace, arrays, "jax_arrays", "leaky")
    assert_solved(trace, "jax_arrays", "heap", 256 * KIB)


def test_healthy_jax_loop_passes(arrays, trace):
    record_loop(trace, arrays, "jax_arrays", "fixed")
    assert_passes(trace)


@pytest.fixture
def plug_in(arrays, monkeypatch):
    library = package_file(arrays, "xla_plugins/xla_cpu_pjrt/*.so")
    monkeypatch.setenv("PJRT_NAMES_AND_LIBRARY_PATHS", f"plugged:{library}")
    monkeypatch.setenv("JAX_PLATFORMS", "plugged")


def test_jax_leak_through_a_plug_in(arrays, plug_in, trace):
    record_loop(trace, arrays, "jax_arrays", "leaky")
    assert_solved(trace, "jax_arrays", "pool.jax", 256 * KIB)


def test_jax_buffers_end_when_they_are_donated_or_deleted(arrays, plug_in, trace):
    script = """
import collections, json, os, jax, numpy
first, second = jax.devices()[:2]
update = jax.jit(lambda state: (state + 1, state[:16].sum(0)), donate_argnums=0)
state, stale = jax.numpy.ones((64, 64)), []
for _ in range(10):
    stale.append(state)
    state, total = update(state)
sent = jax.device_put(numpy.ones(1000, "float32"), first)
copied, deleted = jax.device_put(sent, second), sent + 1
deleted.delete()
jax.block_until_ready([state, copied])
assert stale[1].is_deleted()
sizes = collections.Counter()
for array in jax.live_arrays():
    sizes[array.device.id] += array.nbytes
print(json.dumps(list(sizes.items())), flush=True)
os._exit(0)
"""
    done = seep("run", "-q", "--light", "-o", trace, "--", arrays, "-c", script)
    found = ledger(report(trace, "--top", "0", "--domain", "pool"), "pool.jax")
    assert {device: size for (_, device), (size, _) in found.items()} == dict(
        json.loads(done.stdout)
    )
    assert len(found) == 2


def test_the_slots_are_those_of_the_real_cuda_plug_in(arrays):
    path = package_file(arrays, "jax_plugins/xla_cuda13/xla_cuda_plugin.so")
    listing = execute("sh", "-c", 'nm "$0" | grep -E " [tT] .*(PJRT_|GetPjrtApi$)" | c++filt', path)
    symbols = [line.split(None, 2) for line in listing.stdout.splitlines()]
    offsets = {name.split("(")[0]: int(at, 16) for at, _, name in symbols if ")::" not in name}
    start = ctypes.CDLL(path).GetPjrtApi
    start.restype = ctypes.POINTER(ctypes.c_uint64)
    bias = ctypes.cast(start, ctypes.c_void_p).value - offsets["GetPjrtApi"]
    header_words = 5
    for _, name, slot, *_ in table("pjrt.def"):
        assert start()[header_words + int(slot)] - bias == offsets[f"pjrt::PJRT_{name}"], name


def test_the_fields_are_those_of_the_header(arrays, tmp_path):
    header = package_file(arrays, "xla_plugins/xla_cpu_pjrt/include/pjrt_c_api.h")
    fields = {"Buffer_CopyToDevice": "dst_buffer", "Buffer_CopyToMemory": "dst_buffer"}
    fields["AsyncHostToDeviceTransferManager_RetrieveBuffer"] = "buffer_out"
    claims = []
    for macro, name, _, *rest in table("pjrt.def"):
        if macro == "PJRT" and f"PJRT_{name}_Args" in header.read_text():
            field = fields.get(name, "executable" if "Executable" in name else "buffer")
            claims.append(f"offsetof(PJRT_{name}_Args, {field}) == 8 * {rest[1]}")
    assert len(claims) >= 9
    assert_in_c(
        tmp_path,
        [header],
        claims,
        "-xc++",
        "-fpermissive",
        "-D_Static_assert=static_assert",
    )


# ---- CuPy's real pool, on the simulated driver ----


@pytest.fixture
def cupy(arrays, driver, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    monkeypatch.setenv("PYTHONPATH", str(GPU))
    return arrays


def test_cupy_leak(cupy, trace):
    truth = record_loop(trace, cupy, "cupy_pool", "leaky")
    result, _ = assert_solved(trace, "cupy_pool", "pool.cupy", truth["bytes_per_iteration"])
    (pool,) = result["processes"][0]["pools"]
    assert pool["reserved_bytes"] == 256 * MIB
    assert pool["used_bytes"] == pytest.approx(200 * 256 * KIB, rel=0.1)


def test_healthy_cupy_loop_passes(cupy, trace):
    record_loop(trace, cupy, "cupy_pool", "fixed")
    assert_passes(trace)


SMALL_DEVICE = {"SIMULATED_DEVICE_BYTES": 80 * MIB, "UNIT": MIB}


def test_cupy_that_runs_out(cupy, trace):
    record(trace, cupy, "-B", GPU / "runs_out.py", "cupy", "dies", env=SMALL_DEVICE, status=1)
    found = assert_ran_out(trace, "pool.cupy", 4 * MIB)
    assert found["limit_bytes"] == 80 * MIB
    assert [holder["bytes"] for holder in found["holders"]] == [60 * MIB, 4 * MIB]
    parts = {"live": 64, "garbage": 0, "pool_free": 4, "largest_gap": 1, "outside_pool": 0}
    parts |= {"other_processes": 10, "free": 2}
    assert {name: found["device"][f"{name}_bytes"] / MIB for name in parts} == parts


def test_cupy_at_its_own_limit_with_garbage(cupy, trace):
    """No call of the driver fails."""
    script = """
import gc, simulated_cupy, cupy
gc.disable()
gc.collect = lambda: 0  # the pool would call it
cupy.get_default_memory_pool().set_limit(32 << 20)
while True:
    cycle = [cupy.empty(4 << 20, cupy.uint8)]
    cycle.append(cycle)
"""
    found = report(record(trace, cupy, "-Bc", script, env=SMALL_DEVICE, status=1))["out_of_memory"]
    assert (found["device"]["garbage_bytes"], found["device"]["live_bytes"]) == (28 * MIB, 4 * MIB)


def test_a_cupy_search_for_a_size_is_no_crash(cupy, trace):
    record(trace, cupy, "-B", GPU / "runs_out.py", "cupy", "searches", env=SMALL_DEVICE)
    assert report(trace)["out_of_memory"] is None
    assert "went on after" in seep("report", trace).stdout


def test_cupy_is_recorded_in_every_thread_and_keeps_its_own_hooks(cupy, trace):
    script = """
import os, threading, simulated_cupy, cupy
class Counter(cupy.cuda.MemoryHook):
    calls = 0
    def malloc_postprocess(self, **block): self.calls += 1
kept = []
def keep():
    for size in range(1, 5000, 100):
        kept.append(cupy.empty(size)), cupy.empty(3 * size)
thread = threading.Thread(target=keep)
thread.start(), thread.join()
with Counter() as counter:
    keep()
hooks = cupy.cuda.memory_hook.get_memory_hooks()
print(cupy.get_default_memory_pool().used_bytes(), counter.calls, len(hooks), flush=True)
os._exit(0)
"""
    done = seep("run", "-q", "--light", "-o", trace, "--", cupy, "-Bc", script)
    assert done.stdout == execute(cupy, "-Bc", script).stdout
    result = report(trace, "--top", "0", "--domain", "pool")
    assert live_bytes(result, domain="pool.cupy") == int(done.stdout.split()[0])


@pytest.mark.parametrize("pool_is_on", [True, False])
def test_an_unknown_cupy_passes_only_with_its_pool_off(cupy, trace, pool_is_on):
    script = f"""
import importlib.machinery, time
load = importlib.machinery.ExtensionFileLoader.exec_module
def load_changed(loader, module):
    load(loader, module)
    if module.__name__ == "cupy.cuda.memory_hook":
        module.MemoryHook.__init__ = lambda self, new_argument: None
importlib.machinery.ExtensionFileLoader.exec_module = load_changed
import simulated_cupy, cupy
{"" if pool_is_on else "cupy.cuda.set_allocator(None)"}
for _ in range(1000):
    cupy.empty(1000), time.sleep(0.001)
"""
    record(trace, cupy, "-Bc", script)
    seep("check", trace, status=2 * pool_is_on)
    assert ("set_allocator(None)" in seep("report", trace).stdout) == pool_is_on


CUPY_SUITE = """
import pytest, simulated_cupy, cupy
kept, budget = [], pytest.mark.no_leaks("4KiB/iter")
@budget
def test_cpu(): pass
@budget
def test_keeps():
    cupy.empty(1 << 30, cupy.uint8)  # so the pool never has to grow again
    kept.append(cupy.empty(256 << 10, cupy.uint8))
@budget
def test_drops(): cupy.empty(256 << 10, cupy.uint8)
"""


@pytest.fixture
def with_module(monkeypatch, cupy):
    monkeypatch.setenv("PYTHONPATH", f"{GPU}:{ROOT}/python")
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    return cupy


def run_cupy_suite(python, folder, order, *flags):
    (folder / "test_it.py").write_text(CUPY_SUITE)
    tests = [f"test_it.py::test_{name}" for name in ("cpu", "keeps", "drops")[::order]]
    command = [python, "-m", "pytest", "-p", "seep.pytest_plugin", *flags, *tests]
    return execute(*command, cwd=folder, status=1).stdout


def assert_only_the_leak_fails(said):
    assert "FAIL  growth pool.cupy: +262 kB/iter" in said and "kept in test_it.kept" in said
    assert "1 failed, 2 passed" in said and "3 tests checked" in said


@pytest.mark.parametrize("order", [1, -1], ids=["cpu_first", "gpu_first"])
def test_cupy_under_pytest(with_module, tmp_path, order):
    assert_only_the_leak_fails(run_cupy_suite(with_module, tmp_path, order))


def test_cupy_that_a_conftest_imports_never_passes_unseen(with_module, tmp_path):
    (tmp_path / "conftest.py").write_text("import simulated_cupy, cupy")
    assert "test_keeps - Failed: seep: " in run_cupy_suite(with_module, tmp_path, 1)
    assert_only_the_leak_fails(run_cupy_suite(with_module, tmp_path, 1, "--seep"))


def test_cupy_that_was_imported_before_the_shim(with_module, trace):
    """As in a notebook."""
    script = f"""
import threading, simulated_cupy, cupy, seep.recording
cupy.empty(256 << 20, cupy.uint8)
recording, kept = seep.recording.Recording("{trace}"), []
def keep():
    for _ in seep.iterate(range(50)):
        kept.append(cupy.empty(256 << 10, cupy.uint8))
thread = threading.Thread(target=keep)
thread.start(), thread.join(), recording.stop()
"""
    execute(with_module, "-Bc", script)
    leak = report(trace)["leaks"][0]
    assert (leak["domain"], leak["bytes_per_iteration"]) == ("pool.cupy", pytest.approx(256 * KIB))


# ---- OpenCL through NVIDIA's loader, which has no layers ----


def test_opencl_example_through_nvidias_loader(trace, tmp_path):
    folder = environment("cuda-opencl", "cuda-opencl=13.2.51") / "targets/x86_64-linux/lib"
    assert b"clInitLayer" not in (folder / "libOpenCL.so.1").read_bytes()
    program = compile_program(ROOT / "examples/opencl_tiles.c", tmp_path / "tiles", "-lOpenCL")
    result = report(record(trace, program, env={"LD_LIBRARY_PATH": folder}))
    leak = result["leaks"][0]
    assert (leak["domain"], result["gaps"]) == ("opencl.memory", [])
    assert leak["bytes_per_iteration"] == pytest.approx(MIB, rel=0.01)
    seep("check", trace, status=1)
