"""NumPy, pandas, PyTorch, Dask, pyopencl and web services, in the environment of `make test-libraries`."""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))
from harness import ROOT, execute, growing, line_of, record, report, seep, sites  # noqa: E402

PYTHON = os.environ.get("SEEP_TEST_PYTHONS", sys.executable)
KIB = 1 << 10


def run(folder, script, *arguments, flags=()):
    """The script's output, and its growing findings."""
    command = [*flags, "--", PYTHON, HERE / script, *arguments]
    module = {"PYTHONPATH": ROOT / "python"}
    done = seep("run", "-q", "-o", folder / "trace", *command, env=module, timeout=900)
    result = report(folder / "trace", "--top", "100", timeout=900)
    assert result["judged"]
    return done.stdout, growing(result)


def line_in(finding, script):
    return next(f["line"] for f in finding["stack"] if f["file"] == str(HERE / script))


@pytest.mark.parametrize("flags", [[], ["--python-objects"]], ids=["default", "objects"])
@pytest.mark.parametrize("name", ["numpy", "pandas", "json", "torch"])
def test_healthy_loop_raises_no_alarm(tmp_path, name, flags):
    _, found = run(tmp_path, "loops.py", name, flags=flags)
    assert [f for f in found if f["bytes_per_iteration"] > KIB] == []


@pytest.mark.parametrize("name", ["flask", "asyncio"])
def test_healthy_service_passes_the_default_check(tmp_path, name):
    run(tmp_path, "services.py", name)
    seep("check", tmp_path / "trace", timeout=900)


@pytest.mark.parametrize("name", ["flask", "asyncio"])
def test_leaking_service_is_solved(tmp_path, name):
    run(tmp_path, "services.py", name, "leaky")
    leak = report(tmp_path / "trace", timeout=900)["leaks"][0]
    assert (leak["verdict"], leak["path"]) == ("growing", "__main__.kept[…]")
    assert leak["at"]["line"] == line_of(HERE / "services.py", '"lines": [')


def test_kept_losses_are_found(tmp_path):
    _, found = run(tmp_path, "loops.py", "torch-losses")
    assert found[0]["bytes_per_iteration"] > KIB
    assert line_in(found[0], "loops.py") == line_of(HERE / "loops.py", "# forward")
    assert any("autograd" in (frame["function"] or "") for frame in found[0]["stack"])


def test_kept_outputs_are_found(tmp_path):
    _, found = run(tmp_path, "loops.py", "torch-outputs")
    assert found[0]["bytes_per_iteration"] == pytest.approx(128 * 32 * 4, rel=0.01)
    assert line_in(found[0], "loops.py") == line_of(HERE / "loops.py", "# forward")


def test_leaking_dask_task_is_one_finding_in_both_workers(tmp_path):
    output, found = run(tmp_path, "dask_leak.py")
    (finding,) = (f for f in found if f["bytes_per_iteration"] > 50 * KIB)
    assert line_in(finding, "dask_leak.py") == line_of(HERE / "dask_leak.py", "# leaks")
    assert sorted(finding["pids"]) == sorted(map(int, output.split()))
    assert len(finding["pids"]) == 2
    assert finding["bytes_per_iteration"] == pytest.approx(2 << 20, rel=0.02)


def test_torch_profiler_still_hears_of_blocks(tmp_path):
    """The shim stands between PyTorch's allocators and its profiler."""
    script = """
import torch
with torch.profiler.profile(profile_memory=True) as profile:
    kept = torch.empty(123_456, dtype=torch.uint8)
print(sum(event.self_cpu_memory_usage for event in profile.events()))
"""
    done = seep("run", "-q", "-o", tmp_path / "trace", "--", PYTHON, "-c", script, timeout=900)
    assert done.stdout == "123456\n"


def test_pyopencl_wheel_with_its_own_loader(tmp_path):
    wheel = tmp_path / "site-packages"
    install = ["install", "--only-binary=:all:", "--target", wheel, "pyopencl==2026.1.5"]
    execute(PYTHON, "-m", "pip", *install, timeout=900)
    assert list(wheel.glob("pyopencl*/**/libOpenCL-*"))
    variables = {"PYTHONPATH": wheel, "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
    case = ROOT / "examples/cases/pyopencl/case.py"
    result = report(record(tmp_path / "trace", PYTHON, case, "leaky", env=variables), "--top", "0")
    events = [f for f in growing(result) if f["domain"] == "opencl.event"]
    assert sum(f["blocks_per_iteration"] for f in events) == pytest.approx(2, rel=0.01)
    assert sum(site["allocated_bytes"] for site in sites(result, domain="opencl.memory")) == 4 << 20
