"""CUDA, on a simulated driver and with the real runtime. tests/gpu/test_hardware.py needs a GPU."""

import json
import re
import sys

import pytest
from harness import (
    ROOT,
    SHIM,
    compile_program,
    execute,
    functions,
    growing,
    live_bytes,
    record,
    report,
    seep,
)

sys.path.append(str(ROOT / "tests/gpu"))
from gpu_harness import (  # noqa: E402
    GPU,
    TOOLKIT,
    assert_in_c,
    gpu_warnings,
    ledger,
    needs_toolkit,
    nvcc,
    parameters,
    simulated_driver,
    table,
    totals,
)

LIBRARY = ("-shared", "-fPIC")
MIB = 1 << 20


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return simulated_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session", params=["-O2", pytest.param("-O0", marks=pytest.mark.long)])
def shim(request, tmp_path_factory):
    """Without optimisation there are no tail calls, on which a dlsym hook could come to rely."""
    if request.param == "-O2":
        return SHIM
    folder = tmp_path_factory.mktemp("unoptimised")
    target = folder / "libseep.so"
    execute(
        "make",
        "-j2",
        "-C",
        ROOT,
        f"BUILD={folder}",
        "CFLAGS=-O0",
        target,
        env={"MAKEFLAGS": ""},
    )
    return target


@pytest.fixture
def command(build, driver):
    """command(source, how) runs a program that is linked to the driver or not, or as a plug-in."""

    def make(source, how):
        flags = ["-DLINKED", "-Wl,--no-as-needed", driver / "libcuda.so.1"] * ("linked" in how)
        if "plugin" not in how:
            return [build(GPU / source, *flags)]
        return [
            build(GPU / "cuda_calls.c", "-DHOST"),
            build(GPU / source, *LIBRARY, *flags),
        ]

    return make


def preloaded(command, driver, trace, *libraries):
    preload = ":".join(map(str, libraries))
    return execute(
        *command,
        env={"LD_LIBRARY_PATH": driver, "LD_PRELOAD": preload, "SEEP_OUT": trace},
    )


def assert_same_ledgers(output, trace):
    *rounds, _ = output.splitlines()
    seen = set()
    for number, line in enumerate(rounds, 1):
        expected = totals(((name, at), size, 1) for name, at, size in json.loads(line)[:-1])
        result = report(trace, "--top", "0", "--at", f"mark:{number}")
        assert ledger(result, "cuda.") == expected
        seen |= {name for name, _ in expected}
    assert len(seen) >= 14, seen


ROUTES = [
    ("linked", "linked"),
    ("linked", "default"),
    ("linked", "next"),
    ("linked", "program"),
    ("linked plugin", "linked"),
    ("linked plugin", "default"),
    ("linked plugin", "next"),
    ("plain", "handle"),
    ("plain", "resolver-11"),
    ("plugin", "resolver-12"),
]


@pytest.mark.parametrize("how, route", ROUTES)
@pytest.mark.long(but=3)
def test_ledger_equals_the_simulated_drivers(shim, driver, command, trace, how, route):
    calls = [*command("cuda_calls.c", how), route, 100 * ROUTES.index((how, route)), 1]
    done = preloaded(calls, driver, trace, shim)
    assert done.stdout == execute(*calls, env={"LD_LIBRARY_PATH": driver}).stdout
    assert_same_ledgers(done.stdout, trace)


def test_simulated_addresses_pass_between_threads(shim, driver, command, trace):
    calls = [*command("cuda_calls.c", "plain"), "resolver-12", 1, 4]
    assert_same_ledgers(preloaded(calls, driver, trace, shim).stdout, trace)


def test_calls_through_an_interposer_to_the_simulated_driver_count_once(
    build, driver, command, trace
):
    interposer = build(GPU / "cuda_interposer.c", *LIBRARY)
    calls = [*command("cuda_calls.c", "linked"), "linked", 1, 1]
    assert_same_ledgers(preloaded(calls, driver, trace, SHIM, interposer).stdout, trace)


@pytest.mark.parametrize("how", ["plain", "plugin", "linked", "linked plugin"])
def test_probes_find_what_they_would_without_seep(shim, driver, command, trace, how):
    probe = command("cuda_probe.c", how)
    output = preloaded(probe, driver, trace, shim).stdout
    assert output == execute(*probe, env={"LD_LIBRARY_PATH": driver}).stdout
    assert ("cuMemAlloc_v2: found" in output) == ("linked" in how)


def test_variables_named_like_simulated_functions_stay_variables(driver, command, trace):
    calls = command("cuda_variables.c", "plugin")
    assert preloaded(calls, driver, trace, SHIM).stdout == "0\n"
    assert live_bytes(report(trace), "run", "cuda.device") == 1234


PRELUDE = """
import ctypes, os
from ctypes import byref, c_uint64 as Word
cuda, mark = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None).seep_mark
def make(name, *arguments):
    out = Word()
    assert getattr(cuda, name)(byref(out), *arguments) == 0, name
    return out
def resolve(name, version):
    out = ctypes.c_void_p()
    assert cuda.cuGetProcAddress_v2(name, byref(out), version, Word(0), None) == 0
    return out.value and ctypes.CFUNCTYPE(ctypes.c_int)(out.value)
cuda.cuCtxSetCurrent(make("cuDevicePrimaryCtxRetain", 1))
"""


def run_python(script, driver, trace):
    record(trace, sys.executable, "-c", PRELUDE + script, env={"LD_LIBRARY_PATH": driver})
    return report(trace, "--top", "0")


def test_simulated_reset_spares_ordered_and_virtual_memory(driver, trace):
    script = """
make("cuMemAlloc_v2", Word(1)), make("cuMemAllocManaged", Word(2), 1), make("cuEventCreate", 0)
make("cuMemAllocAsync", Word(40), None)
backing = make("cuMemCreate", Word(500), (ctypes.c_int * 8)(1, 0, 1, 1), Word(0))
assert cuda.cuMemMap(Word(4096), Word(500), Word(0), backing, Word(0)) == 0
assert cuda.cuMemRelease(backing) == cuda.cuDevicePrimaryCtxReset_v2(1) == 0
"""
    assert ledger(run_python(script, driver, trace), "cuda.") == {
        ("cuda.device", 1): (540, 2),
        ("cuda.context", 1): (0, 1),
    }


def test_simulated_leaks_are_findings_with_python_stacks(driver, trace):
    script = """
def render():
    make("cuMemAlloc_v2", Word(1 << 20)), make("cuEventCreate", 0)
    cuda.cuStreamDestroy_v2(make("cuStreamCreate", 0))
for frame in range(60):
    render()
    mark(None)
"""
    found = {f["domain"]: f for f in growing(run_python(script, driver, trace), "render")}
    assert set(found) == {"cuda.device", "cuda.event"}
    assert found["cuda.device"]["bytes_per_iteration"] == pytest.approx(MIB, rel=0.01)
    assert found["cuda.event"]["blocks_per_iteration"] == pytest.approx(1, rel=0.01)
    assert found["cuda.device"]["device"] == 1
    assert "cuda.device on device 1" in seep("report", trace).stdout


def test_simulated_functions_older_or_newer_than_seep_are_left_alone(driver, trace):
    script = """
block, short = Word(), ctypes.c_uint()
assert resolve(b"cuMemAlloc", 2000)(byref(short), 5) == 0 and short.value == 4096
assert resolve(b"cuMemAlloc", 14000)(byref(block), Word(70)) == 0
assert resolve(b"cuMemAllocManaged", 14000)(Word(800), byref(block)) == 0
assert cuda.cuMemFree_v2(block) == 0 and cuda.cuMemFree_v2(block) == 1
assert resolve(b"cuMemAllocAsync", 10000) is None
"""
    result = run_python(script, driver, trace)
    assert ledger(result, "cuda.") == {
        ("cuda.device", 1): (70, 1),
        ("cuda.context", 1): (0, 1),
    }
    assert any("cuMemAllocManaged is newer than seep" in text for text in result["warnings"])


def test_simulated_driver_can_be_unloaded_and_loaded_elsewhere(driver, trace):
    script = """
import _ctypes, mmap
filler = []
for load in range(8):
    _ctypes.dlclose(cuda._handle)
    filler += [mmap.mmap(-1, 1 << 16) for _ in range(20)]
    cuda = ctypes.CDLL("libcuda.so.1")
    make("cuCtxCreate_v2", 0, 0), make("cuMemAlloc_v2", Word(1000 + load))
"""
    result = run_python(script, driver, trace)
    assert live_bytes(result, domain="cuda.device") == 1007
    assert not gpu_warnings(result)


def test_forked_child_has_only_its_own_simulated_memory(driver, trace):
    script = """
inherited = make("cuMemAlloc_v2", Word(100))
if not os.fork():
    make("cuMemAlloc_v2", Word(7)), cuda.cuMemFree_v2(inherited)
    os._exit(0)
os.wait()
"""
    processes = run_python(script, driver, trace)["processes"]
    assert sorted(live_bytes({"processes": [p]}, domain="cuda.device") for p in processes) == [
        7,
        100,
    ]


@pytest.mark.parametrize("total", ["size_t", "int64_t"], ids=["torch-2", "torch-1"])
def test_simulated_torch_blocks_are_recorded_and_passed_on(build, trace, total):
    library = GPU / "torch_blocks.cpp", *LIBRARY, f"-DTOTAL={total}"
    calls = (
        build(GPU / "cuda_calls.c", "-DHOST"),
        build(*library, build(*library, "-DC10")),
    )
    assert seep("run", "-q", "-o", trace, "--", *calls).stdout == execute(*calls).stdout
    result = report(trace, "--top", "0")
    assert ledger(result, "pool.") == {("pool.torch", 1): (50 * 4096, 50)}
    (finding,) = growing(result)
    assert "keep_tensor" in functions(finding)
    assert finding["bytes_per_iteration"] == pytest.approx(4096, rel=0.01)


def test_who_keeps_simulated_tensors_comes_before_who_grew_the_cache(driver, trace):
    script = """
tell = ctypes.CDLL(None)._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
def scratch():
    return make("cuMemAlloc_v2", Word(2 << 20))
def keep(block):
    tell(block, Word(3 << 19), Word(0), Word(0), 0x101)  # CUDA device 1
for step in range(60):
    keep(scratch())
    mark(None)
"""
    pool, cache = growing(run_python(script, driver, trace))
    assert (pool["domain"], cache["domain"]) == ("pool.torch", "cuda.device")
    assert "keep" in functions(pool) and "scratch" in functions(cache)
    assert [leak["domain"] for leak in report(trace)["leaks"]] == ["pool.torch"]


def test_simulated_pinned_memory_is_not_counted_again_as_a_mapping(driver, trace):
    script = """
import time
for step in range(100):
    ctypes.memset(make("cuMemHostAlloc", Word(1 << 20), 0).value, 1, 1 << 20)
    mark(None), time.sleep(0.002)
"""
    result = run_python(script, driver, trace)
    assert {finding["domain"] for finding in growing(result)} == {"cuda.pinned"}
    assert live_bytes(result, "cuMemAllocHost_v2") == result["unexplained"]["bytes_per_second"] == 0


def test_simulated_arrays_of_video_formats_have_their_sizes(driver, trace):
    bits = dict(zip(range(0x51, 0x5F), [16, 32, 12, 24, 16, 32, 24, 48, 12, 24, 16, 32, 24, 48]))
    script = f"""
for format in {list(bits)}:
    make("cuArrayCreate_v2", (Word * 3)(16, 16, format + (3 << 32))), mark(None)
"""
    run_python(script, driver, trace)
    for count in range(1, len(bits) + 1):
        result = report(trace, "--top", "0", "--domain", "cuda", "--at", f"mark:{count}")
        assert live_bytes(result) == 16 * 16 * sum(list(bits.values())[:count]) // 8


def test_simulated_peaks_are_ordered_by_place_and_size(driver, trace):
    script = """
make("cuMemAlloc_v2", Word(3_000_000)), make("cuMemAllocManaged", Word(7_000_000), 1)
make("cuEventCreate", 0), make("cuEventCreate", 0), make("cuEventCreate", 0)
cuda.cuMemFree_v2(make("cuMemAlloc_v2", Word(1_000_000)))
cuda.cuCtxSetCurrent(make("cuDevicePrimaryCtxRetain", 0))
make("cuMemAlloc_v2", Word(9_000_000)), make("cuMemHostAlloc", Word(500_000_000), 0)
"""
    run_python(script, driver, trace)
    host, *rest = re.findall("^(?:Peak|Most).*", seep("report", trace).stdout, re.M)
    assert host.startswith("Peak: cuda.pinned 500 MB, heap ")
    assert rest == [
        "Peak on device 0: cuda.device 9.00 MB.",
        "Peak on device 1: cuda.managed 7.00 MB, cuda.device 4.00 MB.",
        "Most handles: cuda.event 3, cuda.context 2.",
    ]


@pytest.mark.parametrize("pool", ["reports", "hides", "off"])
def test_simulated_framework_passes_unless_its_pool_hides_its_blocks(driver, trace, tmp_path, pool):
    library = tmp_path / "libc10_cuda.so"
    compile_program(GPU / "framework_pool.c", library, *LIBRARY, driver / "libcuda.so.1")
    script = f"""
pool = ctypes.CDLL("{library}")
for step in range(100):
    pool.step_with_pool_that_{pool.replace("off", "is_off")}(), mark(None)
"""
    (process,) = run_python(script, driver, trace)["processes"]
    seep("check", trace, status=2 * (pool == "hides"))
    screen = " ".join(seep("report", trace).stdout.split())
    assert ("PYTORCH_NO_CUDA_MEMORY_CACHING=1" in screen) == (pool == "hides")
    if pool == "reports":
        reserve = {"reserved_bytes": 4 * MIB, "used_bytes": MIB}
        assert process["pools"] == [{"domain": "pool.torch", "device": 1, **reserve}]
        assert "which is 25% of its reserve" in screen


# ---- With the toolkit ----


def wrapped():
    """(bare name, exported name, version, arity, action, at) for each function in the table."""
    for macro, name, *rest in table("cuda.def"):
        suffixes = ["", "_ptsz"] if macro == "CUDA_STREAMED" else [rest.pop(0)]
        for suffix in suffixes:
            yield name, name + suffix, int(rest[0]), int(rest[1]), rest[2], int(rest[4])


@needs_toolkit
@pytest.mark.parametrize("linkage", ["static", "shared"])
def test_real_runtime_is_handed_wrappers_and_fails_alike(build, driver, tmp_path, linkage):
    program = nvcc(GPU / "cuda_runtime.cu", tmp_path / "program", f"-cudart={linkage}")
    (tmp_path / "libcuda.so.1").symlink_to(TOOLKIT / "lib64/stubs/libcuda.so")
    for number, folder in enumerate(["", tmp_path, driver]):  # no driver, the stub, the simulated
        native = execute(program, env={"LD_LIBRARY_PATH": folder})
        traced = preloaded([program], folder, tmp_path / f"trace{number}", SHIM)
        assert (traced.stdout, traced.stderr) == (native.stdout, native.stderr)

    spy = build(GPU / "cuda_spy.c", *LIBRARY)
    answers = preloaded([program], driver, tmp_path / "spied", spy, SHIM).stderr.splitlines()
    owners = {(line.split()[0], line.split()[-1]) for line in answers if line.startswith("cu")}
    names = {name for name, *_ in wrapped()}
    assert all((owner == "libseep.so") == (name in names) for name, owner in owners), owners
    assert {
        "cuMemAlloc",
        "cuMemFree",
        "cuMemAllocAsync",
        "cuDevicePrimaryCtxReset",
    } <= dict(owners).keys()


@needs_toolkit
@pytest.mark.parametrize("source", ["examples/cuda_frames.cu", "tests/gpu/cuda_linked.cu"])
def test_programs_for_hardware_build(tmp_path, source):
    nvcc(ROOT / source, tmp_path / "program.o", "-c")


@needs_toolkit
def test_table_agrees_with_the_toolkit():
    text = "".join(path.read_text() for path in (TOOLKIT / "include").glob("cuda*Typedefs.h"))
    declared = {
        (name, int(version), bool(twin)): parameters(listed)
        for name, version, twin, listed in re.findall(
            r"\*PFN_(\w+)_v(\d+)(_ptsz)?\)\s*\((.*?)\);", text, re.S
        )
    }
    stub = execute("nm", "-D", TOOLKIT / "lib64/stubs/libcuda.so").stdout.split()
    known = {
        (name, version, exported.endswith("_ptsz")) for name, exported, version, *_ in wrapped()
    }
    names = {name for name, *_ in known}
    assert {key for key in declared if key[0] in names and key[1] > 3010} <= known

    for name, exported, version, arity, action, at in wrapped():
        listed = declared[name, version, exported.endswith("_ptsz")]
        by_value = any(re.match(r"CUipc\w+ \w", parameter) for parameter in listed)
        assert arity == (14 if by_value else len(listed)), exported
        assert not any(re.match(r"(float|double) \w", parameter) for parameter in listed), exported
        writes = re.match(
            r"cuda_(create|allocate|open|map_external|retain_(ret|pri)|resolve)", action
        )
        assert not writes or "*" in listed[at], exported
        assert exported in stub or re.search("GL|VDPAU", name), exported


@needs_toolkit
def test_constants_and_layouts_agree_with_the_toolkit(tmp_path):
    constants = {
        "NO_DEVICE": "CUDA_ERROR_NO_DEVICE",
        "WANTS_PER_THREAD": "CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM",
        "PER_THREAD_STREAM": "CU_STREAM_PER_THREAD",
        "POINTER_DEVICE": "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL",
        "GRAPH_MEMORY_RESERVED": "CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT",
        "MOVES_REFERENCES": "CU_GRAPH_USER_OBJECT_MOVE",
        "ON_DEVICE": "CU_MEM_LOCATION_TYPE_DEVICE",
        "MANAGED": "CU_MEM_ALLOCATION_TYPE_MANAGED",
        "LAYERED": "CUDA_ARRAY3D_LAYERED",
        "CUBEMAP": "CUDA_ARRAY3D_CUBEMAP",
        "SPARSE": "CUDA_ARRAY3D_SPARSE",
        "DEFERRED": "CUDA_ARRAY3D_DEFERRED_MAPPING",
        "MAP": "CU_MEM_OPERATION_TYPE_MAP",
        "MIP_TAIL": "CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL",
    }
    placement = "location:location.type device:location.id"
    shape = "width:Width height:Height format:Format channels:NumChannels"
    layouts = [
        ("CudaPlacement", "CUmemAllocationProp", placement),
        ("CudaPlacement", "CUmemPoolProps", f"type:allocType {placement}"),
        ("CudaFlatShape", "CUDA_ARRAY_DESCRIPTOR", shape),
        ("CudaShape", "CUDA_ARRAY3D_DESCRIPTOR", f"{shape} depth:Depth flags:Flags"),
        ("CudaExternalBuffer", "CUDA_EXTERNAL_MEMORY_BUFFER_DESC", "size:size"),
        (
            "CudaArrayMapping",
            "CUarrayMapInfo",
            "array:resource part_type:subresourceType operation:memOperationType handle:memHandle "
            "tiles.width:subresource.sparseLevel.extentWidth tail.offset:subresource.miptail.offset",
        ),
    ]
    claims = [f"CUDA_{ours} == (long){theirs}" for ours, theirs in constants.items()]
    claims += [
        "sizeof(CudaArrayMapping) == sizeof(CUarrayMapInfo)",
        "sizeof(CUipcMemHandle) == 64",
    ]
    for ours, theirs, fields in layouts:
        for mine, other in (pair.split(":") for pair in fields.split()):
            claims.append(f"offsetof({ours}, {mine}) == offsetof({theirs}, {other})")
    assert_in_c(tmp_path, ["cuda.h", "gpu/cuda_abi.h"], claims, f"-I{TOOLKIT}/include")
