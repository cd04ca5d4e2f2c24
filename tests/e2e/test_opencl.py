"""OpenCL, on PoCL."""

import gzip
import importlib.util
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    ROOT,
    SEEP,
    SHIM,
    execute,
    growing,
    live_bytes,
    record,
    report,
    seep,
    sites,
)

sys.path.append(str(ROOT / "tests/gpu"))
from gpu_harness import (  # noqa: E402
    GPU,
    assert_in_c,
    gpu_warnings,
    ledger,
    parameters,
    table,
    totals,
)

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
MIB = 1 << 20

pytestmark = pytest.mark.skipif(
    not POCL.exists() or not Path("/usr/include/CL/cl.h").exists(),
    reason="PoCL or the OpenCL headers are not installed",
)


@pytest.fixture(autouse=True)
def only_pocl(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(POCL))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "kernels"))
    monkeypatch.delenv("OPENCL_LAYERS", raising=False)


@pytest.fixture
def calls(build):
    return build(GPU / "opencl_calls.c", "-lOpenCL")


def assert_matches_model(output, trace):
    expected = totals(((f"opencl.{name}", 0), size, 1) for name, size in json.loads(output))
    result = report(trace, "--top", "0")
    assert ledger(result, "opencl.") == expected
    assert len(expected) == 10 and not gpu_warnings(result)
    return result


@pytest.mark.parametrize("seed, threads", [(1, 1), (20, 4), (300, 8)])
@pytest.mark.long
def test_ledger_equals_the_model(calls, trace, seed, threads):
    done = seep("run", "-q", "-o", trace, "--", calls, seed, threads)
    result = assert_matches_model(done.stdout, trace)
    assert live_bytes(result, "leave_waiting", "opencl.memory") == 50 * MIB
    assert 0 < live_bytes(result, "leave_waiting", "heap") < 10_000


def test_plain_preloading_and_a_cleaned_environment(calls, trace):
    kept = [
        f"OCL_ICD_VENDORS={POCL}",
        f"POCL_CACHE_DIR={trace.parent}/kernels",
        "PATH=/usr/bin",
    ]
    done = execute("env", "-i", *kept, calls, 5, 2, env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace})
    assert_matches_model(done.stdout, trace)


def test_other_layers_stay_listed_and_the_shim_is_listed_once(trace):
    layers = {"OPENCL_LAYERS": "/one.so:/older/libseep.so:/two.so"}
    done = seep("run", "-q", "-o", trace, "--", "sh", "-c", "printenv OPENCL_LAYERS", env=layers)
    assert done.stdout == f"/one.so:/two.so:{SHIM.resolve()}\n"


def test_no_platform_is_no_error(calls, trace, tmp_path):
    none = {"OCL_ICD_VENDORS": tmp_path}
    done = seep("run", "-q", "-o", trace, "--", calls, 1, 1, env=none)
    assert done.stdout == execute(calls, 1, 1, env=none).stdout == "no platform: -1001\n"
    assert not done.stderr and not gpu_warnings(report(trace))


PRELUDE = """
import ctypes, os, sys
from ctypes import byref, c_size_t, c_void_p
def make(function, *arguments):
    function.restype = c_void_p
    return c_void_p(function(*arguments))
def start(path):
    cl, platform, device = ctypes.CDLL(path), c_void_p(), c_void_p()
    cl.clGetPlatformIDs(1, byref(platform), None)
    cl.clGetDeviceIDs(platform, c_size_t(2), 1, byref(device), None)
    return cl, platform, device, make(cl.clCreateContext, None, 1, byref(device), None, None, None)
"""


def run_python(trace, script, *arguments):
    return report(record(trace, sys.executable, "-c", PRELUDE + script, *arguments), "--top", "0")


def test_two_loaders_one_of_them_renamed_as_in_a_wheel(trace, tmp_path):
    installed = execute("cc", "-print-file-name=libOpenCL.so").stdout.strip()
    renamed = shutil.copy(installed, tmp_path / "libOpenCL-1234.so")
    script = """
os.environ.pop("OPENCL_LAYERS")
for path, size in ("libOpenCL.so.1", 1000), (sys.argv[1], 200):
    cl, _, _, context = start(path)
    make(cl.clCreateBuffer, context, c_size_t(0), c_size_t(size), None, None)
"""
    result = run_python(trace, script, renamed)
    assert ledger(result, "opencl.") == {
        ("opencl.memory", 0): (1200, 2),
        ("opencl.context", 0): (0, 2),
    }
    assert not gpu_warnings(result)


def test_extensions_sub_devices_and_a_context_taken_back(trace):
    script = """
cl, platform, device, context = start("libOpenCL.so.1")
queue = make(cl.clCreateCommandQueue, context, device, c_size_t(0), None)
def extension(name):
    found = make(cl.clGetExtensionFunctionAddressForPlatform, platform, name)
    return ctypes.CFUNCTYPE(ctypes.c_int)(found.value)
create = extension(b"clCreateCommandBufferKHR")
buffers = [make(create, 1, byref(queue), None, None) for _ in range(3)]
assert extension(b"clReleaseCommandBufferKHR")(buffers[0]) == 0
assert not make(cl.clGetExtensionFunctionAddressForPlatform, platform, b"clImportMemoryARM")
assert cl.clReleaseContext(context) == cl.clRetainContext(context) == 0
assert cl.clReleaseMemObject(None) == -38
parts, by_counts = (c_void_p * 4)(), (c_size_t * 4)(0x1087, 1, 0, 0)
assert cl.clCreateSubDevices(device, by_counts, 4, parts, None) == 0
"""
    counts = {
        name: blocks
        for (name, _), (_, blocks) in ledger(run_python(trace, script), "opencl.").items()
    }
    assert counts == {
        "opencl.context": 1,
        "opencl.queue": 1,
        "opencl.command_buffer": 2,
        "opencl.sub_device": 1,
    }


@pytest.mark.parametrize("used", [True, False])
def test_warns_if_a_simulated_loader_passes_over_the_layer(build, trace, used):
    loader = build(GPU / "opencl_old_loader.c", "-shared", "-fPIC", "-DKNOWS_LAYERS")
    script = (
        "cl = ctypes.CDLL(sys.argv[1])\n" + used * "cl.clGetPlatformIDs(1, byref(c_void_p()), None)"
    )
    gaps = run_python(trace, script, loader)["gaps"]
    assert any("without seep's layer" in text for text in gaps) == used
    assert ("INCOMPLETE" in seep("report", trace).stdout) == used
    seep("check", "--max-peak", "1GB", trace, status=2 * used)


@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
def test_a_simulated_loader_without_layers_is_recorded_beside_one_with(build, trace, order):
    loaders = [build(GPU / "opencl_old_loader.c", "-shared", "-fPIC"), "libOpenCL.so.1"]
    script = """
for path, size in zip(sys.argv[1:], [1000, 200]):
    cl, _, _, context = start(path)
    make(cl.clCreateBuffer, context, c_size_t(0), c_size_t(size), None, None)
    cl.clReleaseMemObject(make(cl.clCreateBuffer, context, c_size_t(0), c_size_t(30), None, None))
"""
    result = run_python(trace, script, *loaders[::order])
    assert ledger(result, "opencl.memory") == {("opencl.memory", 0): (1200, 2)}
    assert result["gaps"] == []


@pytest.fixture
def tiles(build, trace):
    return record(trace, build(ROOT / "examples/opencl_tiles.c", "-lOpenCL"))


def test_example(tiles):
    result = report(tiles, "--top", "0")
    found = {finding["domain"]: finding for finding in growing(result)}
    assert found["opencl.memory"]["bytes_per_iteration"] == pytest.approx(MIB, rel=0.01)
    for domain in "opencl.view", "opencl.event":
        assert found[domain]["blocks_per_iteration"] == pytest.approx(1, rel=0.01)
    assert sum(f["bytes_per_iteration"] for f in growing(result) if f["domain"] == "heap") < 4096


def test_first_screen_has_the_memory_and_then_the_handles(tiles):
    screen = seep("report", tiles).stdout
    memory, handles, *_ = re.findall(r"^GROWING  (\S+)", screen, re.M)
    assert memory == "opencl.memory" and handles in ("opencl.view", "opencl.event")
    assert "105 MB in opencl.memory at the peak" in screen


def test_check_has_budgets_for_memory_and_for_handles(tiles):
    def failures(*budgets):
        done = seep(
            "check",
            *(f"--max-growth={one}/iter" for one in budgets),
            tiles,
            status=None,
        )
        failed = set(re.findall(r"^FAIL +growth (\S+):", done.stdout, re.M))
        assert done.returncode == bool(failed)
        return failed

    assert failures("2MiB") == {"opencl.view", "opencl.event"}
    assert failures("500k", "opencl.view=1", "opencl.event=1") == {"opencl.memory"}
    assert failures("2MiB", "opencl.view=1", "opencl.event=1") == set()


def test_exports_hold_bytes_or_handles(tiles, tmp_path):
    def export(kind, domain):
        seep("export", "--format", kind, "--domain", domain, "-o", tmp_path / kind, tiles)
        return (tmp_path / kind).read_bytes()

    assert re.fullmatch(rb".*;upload_tile \S+ 100\n", export("folded", "opencl.event"))
    assert b"mem_heap_B=%d\n" % (100 * MIB) in export("massif", "opencl.memory")
    assert b"upload_tile" in gzip.decompress(export("pprof", "opencl.view"))


LOOP = """
import select
cl, _, _, context = start("libOpenCL.so.1")
def frame():
    buffer = make(cl.clCreateBuffer, context, c_size_t(0), c_size_t(1 << 16), None, None)
    event = make(cl.clCreateUserEvent, context, None)
    if sys.argv[1] == "fixed":
        cl.clReleaseMemObject(buffer), cl.clSetUserEventStatus(event, 0), cl.clReleaseEvent(event)
    ctypes.CDLL(None).seep_mark(None)
for _ in range(50):
    frame()
print(flush=True)
while not select.select([0], [], [], 0.02)[0]:
    frame()
"""


def test_diff_says_that_memory_and_handles_stopped(tmp_path):
    for mode in "leaky", "fixed":
        record(tmp_path / mode, sys.executable, "-c", PRELUDE + LOOP, mode, input="")
    changes = json.loads(seep("diff", "--json", tmp_path / "leaky", tmp_path / "fixed").stdout)
    assert {"opencl.memory", "opencl.event"} <= {one["domain"] for one in changes["stopped"]}
    assert not changes["new"]


def test_watch_shows_memory_and_handles_while_they_grow(trace):
    run = [
        SEEP,
        "run",
        "-q",
        "-o",
        trace,
        "--",
        sys.executable,
        "-c",
        PRELUDE + LOOP,
        "leaky",
    ]
    watch = ["timeout", "100", SEEP, "watch", "--interval", "100ms", trace]
    with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watcher:
            unseen = {"opencl.memory", "opencl.event"}
            for line in watcher.stdout:
                unseen -= set(re.findall(r"(opencl\.\w+)(?: on device 0)?  \+", line))
                if not unseen:
                    break
            assert program.poll() is None
            program.stdin.close()
            watcher.stdout.read()
    assert not unseen


@pytest.mark.skipif(not importlib.util.find_spec("pyopencl"), reason="pyopencl is not installed")
@pytest.mark.parametrize("mode", ["leaky", "fixed"])
@pytest.mark.long
def test_pyopencl_events_grow_beside_the_heap(trace, mode):
    record(trace, sys.executable, ROOT / "examples/cases/pyopencl/case.py", mode, 40)
    result = report(trace, "--top", "0")
    found = growing(result)
    events = sum(f["blocks_per_iteration"] for f in found if f["domain"] == "opencl.event")
    heap = sum(f["bytes_per_iteration"] for f in found if f["domain"] == "heap")
    assert events == pytest.approx(2 * (mode == "leaky"), rel=0.01)
    assert heap == pytest.approx(4 * MIB * (mode == "leaky"), abs=MIB / 20)
    assert sum(site["allocated_bytes"] for site in sites(result, domain="opencl.memory")) == 4 * MIB


def test_table_agrees_with_the_headers(tmp_path):
    target = "-DCL_TARGET_OPENCL_VERSION=300"
    text = execute("cc", "-E", "-P", target, "-include", "CL/cl_icd.h", "-xc", "/dev/null").stdout
    declared = {
        name: (result.strip(), parameters(listed))
        for result, name, listed in re.findall(
            r"extern\s+([\w *]+?)\s*(cl[A-Z]\w*)\s*\((.*?)\)\s*(?:__attr[^;]*)?;",
            text,
            re.S,
        )
    }
    slots = re.findall(
        r"[ *](cl[A-Z]\w+);", re.search(r"_cl_icd_dispatch \{(.*?)\}", text, re.S)[1]
    )
    rows = {row[1]: row[2:] for row in table("opencl.def")}
    for name, (slot, arity, action, _, at) in rows.items():
        result, listed = declared[name]
        assert int(slot) == (slots.index(name) if name in slots else -1), name
        assert int(arity) == len(listed), name
        assert "enqueue" not in action or re.match(r"cl_event\s*\*", listed[int(at)]), name
        assert action != "opencl_allocate" or listed[int(at)].split() == [
            "size_t",
            "size",
        ], name
        gives_status = re.search("retain|release|many|checked|enqueue(?!_map)", action)
        assert (result == "cl_int") == bool(gives_status), name
    core = {
        name
        for name in slots
        if name in declared and re.match("cl(Create|Retain|Release|Enqueue)", name)
    }
    assert core - set(rows) == {"clEnqueueBarrier", "clEnqueueWaitForEvents"}

    ours = (ROOT / "shim/gpu/opencl_abi.h").read_text()
    claims = [f"OPENCL_{name} == CL_{name}" for name in re.findall(r"OPENCL_(\w+)", ours)]
    claims += [f"SLOT_{name} == {slots.index(name)}" for name in re.findall(r"SLOT_(cl\w+)", ours)]
    assert_in_c(tmp_path, ["CL/cl_layer.h", "gpu/opencl_abi.h"], claims, target)
