"""What happened before a recording began still counts against a pass. The GPUs are simulated."""

import signal
import sys
from pathlib import Path

import pytest
from attach_harness import attached, let_go, needs_ptrace, ready
from harness import ROOT, SHIM, compile_program, execute, record, report, seep

sys.path.append(str(ROOT / "tests/gpu"))
from gpu_harness import GPU, simulated_driver  # noqa: E402

pytestmark = needs_ptrace
needs_pocl = pytest.mark.skipif(
    not Path("/etc/OpenCL/vendors/pocl.icd").exists(), reason="PoCL is not installed"
)

LATER = {"LD_PRELOAD": SHIM, "SEEP_START": "later"}
LIBRARIES = {"TensorFlow": "libtensorflow_framework.so.2", "PyTorch": "libc10_cuda.so"}
START_CUDA = """
import ctypes
def framework(path):
    library, context = ctypes.CDLL(path), ctypes.c_void_p()
    library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1), library.cuCtxSetCurrent(context)
    return library
"""
# It runs each line that it is given.
OBEDIENT = f"""{START_CUDA}
import sys
def loop(step):
    mark = ctypes.CDLL(None).seep_mark
    for _ in range(100):
        step(), mark(None)
print("ready", flush=True)
for line in sys.stdin:
    exec(line), print("done", flush=True)
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = simulated_driver(tmp_path_factory.mktemp("frameworks"))
    flags = ["-shared", "-fPIC", folder / "libcuda.so.1", f"-Wl,-rpath,{folder}"]
    return {
        name: compile_program(GPU / "framework_pool.c", folder / file, *flags)
        for name, file in LIBRARIES.items()
    }


def obedient(env=None):
    return ready(sys.executable, "-c", OBEDIENT, env=env or {})


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def check(process, trace, line, status):
    """Records while the process runs the line. Returns what the check says."""
    with attached(trace, process.pid, "--light") as recorder:
        tell(process, line)
        let_go(recorder)
    return " ".join(seep("check", "--max-growth=1MB/iter", trace, status=status).stdout.split())


@pytest.mark.parametrize("start", ["asleep", "in the first recording", "after a late load"])
def test_a_hidden_pool_is_known_in_every_recording(libraries, trace, start):
    load = f"step = framework('{libraries['TensorFlow']}').step_with_pool_that_hides"
    with obedient(None if "late" in start else LATER) as process:
        if start == "asleep":
            tell(process, f"{load}; step()")
        for line in f"{load}; loop(step)", "loop(step)":
            assert "TF_GPU_ALLOCATOR" in check(process, trace, line, status=2)


@pytest.mark.parametrize(
    "name, pool, earlier_steps",
    [("TensorFlow", "is_off", 0), ("TensorFlow", "is_off", 9), ("PyTorch", "reports", 9)],
)
def test_a_pool_that_is_off_or_seen_passes(libraries, trace, name, pool, earlier_steps):
    """A framework that is only loaded does not count either."""
    with obedient(LATER) as process:
        tell(process, "; ".join(f"{each} = framework('{libraries[each]}')" for each in libraries))
        tell(
            process, f"{name}.step_with_pool_that_hides(); step = {name}.step_with_pool_that_{pool}"
        )
        tell(process, f"for _ in range({earlier_steps}): step()")
        check(process, trace, "loop(step)", status=0)
        check(process, trace, "loop(lambda: bytearray(999))", status=0)


def test_a_pool_of_the_programs_own_that_is_older_than_the_shim(build, trace):
    library = build("holders/pool_lists.cpp", "-shared", "-fPIC")
    for env, status in (None, 2), (LATER, 0):
        with obedient(env) as process:
            tell(process, f"ctypes.CDLL('{library}')")
            said = check(process, trace, "loop(lambda: bytearray(999))", status)
        assert ("seep_pool_alloc" in said) == bool(status)


@pytest.fixture
def pass_over_the_layer(build):
    loader = build(GPU / "opencl_old_loader.c", "-shared", "-fPIC", "-DKNOWS_LAYERS")
    return f"ctypes.CDLL('{loader}').clGetPlatformIDs(1, ctypes.byref(ctypes.c_void_p()), None)"


@needs_pocl
def test_an_opencl_loader_without_the_layer_is_known_in_every_recording(pass_over_the_layer, trace):
    with obedient(LATER) as process:
        for line in pass_over_the_layer, "pass":
            said = check(process, trace, f"{line}; loop(lambda: bytearray(999))", status=2)
            assert "without seep's layer" in said


@needs_pocl
def test_an_opencl_loader_without_the_layer_is_known_after_a_kill(pass_over_the_layer, trace):
    script = f"import ctypes, os; {pass_over_the_layer}; os.kill(os.getpid(), {signal.SIGKILL:d})"
    record(trace, sys.executable, "-c", script, status=None)
    assert any("without seep's layer" in gap for gap in report(trace)["gaps"])


def test_a_pass_names_a_gpu_interface_that_is_not_recorded(trace, tmp_path):
    """A library of that name stands in for ROCm."""
    (tmp_path / "hip.c").write_text(
        "#include <stdlib.h>\nvoid *kept; void start(void) { kept = malloc(9); }"
    )
    library = compile_program(tmp_path / "hip.c", tmp_path / "libamdhip64.so.6", "-shared", "-fPIC")
    record(trace, sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}').start()")
    said = seep("check", "--max-peak=1GB", trace)
    assert "uses ROCm, whose GPU memory" in said.stdout + said.stderr


# ---- Under pytest ----

SUITE = """
def test_on_the_cpu(): pass
@pytest.mark.no_leaks("4KiB/iter", iterations=20)
def test_on_the_gpu(): framework(LIBRARY).step_with_pool_that_leaks()
"""


@pytest.mark.usefixtures("on_path")
@pytest.mark.parametrize("start", ["test_it.py", "conftest.py", "the first test"])
@pytest.mark.long
def test_pytest_loads_the_shim_before_cuda_starts(installed, libraries, tmp_path, start):
    head = f"import pytest\n{START_CUDA}\nLIBRARY = '{libraries['PyTorch']}'\n"
    files = {"test_it.py": head + SUITE, "conftest.py": head}
    if start in files:
        files[start] += "framework(LIBRARY)\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    flags = ["--seep"] * (start == "conftest.py")
    tests = ["test_it.py::test_on_the_gpu", "test_it.py::test_on_the_cpu"]
    said = execute(installed, "-m", "pytest", *flags, *tests, cwd=tmp_path, status=1).stdout
    assert "FAIL  growth pool.torch" in said and "1 failed, 1 passed" in said
    assert "CUDA had started" not in said
