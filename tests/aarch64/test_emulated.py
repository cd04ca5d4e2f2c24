"""The cross-built shim and command, under qemu-user. `make test-aarch64` runs these.

qemu can neither start another aarch64 program nor trace one, so the shim is preloaded, and there
are no snapshots."""

import json
import re
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BUILD, compile_program, execute, functions, growing, report  # noqa: E402
from test_awkward import SOURCES, build_with_plugins, check_run  # noqa: E402

CROSS = BUILD / "aarch64"
SYSTEM = CROSS / "root"
QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", SYSTEM]
GROWERS = ["by_doubling", "in_bursts", "lost", "reachable", "under_sawtooth"]
LEFT_OUT = {
    "qemu-user cannot exec": "exec_chain exec_clean_env exec_from_thread exec_variants "
    "lowest_descriptor set_title spawn_vfork system_popen",
    "it sees qemu's own threads, limits or files": "address_space_limit inspects_itself "
    "no_descriptors raw_clone unshare_user",
    "qemu reuses no address, or prints a line of its own": "dlclose_reuse segv_handler",
    "it has x86-64 assembly": "fiber_pool fiber_stacks",
}
if int(re.search(r"version (\d+)", execute("qemu-aarch64", "--version").stdout)[1]) < 10:
    LEFT_OUT["this qemu ignores MADV_WIPEONFORK; version 10 does not"] = (
        "daemonize drop_privileges exit_from_thread fork_handlers fork_threads wait_children"
    )


def cross_build(source, output, *flags):
    compilers = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
    return compile_program(source, output, *flags, compilers=compilers)


def preloaded(trace):
    return [*QEMU, "-E", f"LD_PRELOAD={CROSS}/libseep.so", "-E", f"SEEP_OUT={trace}"]


def emulated(trace, *command):
    assert "seep:" not in execute(*preloaded(trace), *command, timeout=600).stderr
    return trace


def emulated_report(trace):
    done = execute(*QEMU, CROSS / "seep", "report", "--json", "--sysroot", SYSTEM, trace)
    return json.loads(done.stdout)


def own_frames(finding, source):
    return [frame["function"] for frame in finding["stack"] if source in (frame["file"] or "")]


@pytest.mark.parametrize("marks", [[], ["marks"]])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -mbranch-protection=standard"])
def test_the_stacks_and_verdicts_of_the_shapes(tmp_path, flags, marks):
    program = cross_build("shapes.c", tmp_path / "shapes", *flags.split())
    trace = emulated(tmp_path / "trace", program, 400, *marks)
    result = emulated_report(trace)
    stacks = [own_frames(finding, "shapes.c") for finding in growing(result)]
    assert sorted(stack[stack[0] == "push" :] for stack in stacks) == [
        [f"grows_{name}", "main"] for name in GROWERS
    ]
    assert all("__libc_start_main" in functions(finding) for finding in growing(result))
    assert not result["gaps"]
    # A trace is the same on both kinds of machine.
    assert report(trace, "--sysroot", SYSTEM)["leaks"] == result["leaks"]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_awkward_programs_are_unchanged_and_counted_exactly(tmp_path, source):
    for reason, names in LEFT_OUT.items():
        if source.stem in names.split():
            pytest.skip(reason)
    command = [*preloaded("trace"), build_with_plugins(source, tmp_path, cross_build)]
    check_run(source.read_text(), command, tmp_path / "run", report_flags=["--sysroot", SYSTEM])


def test_python_lines_and_small_objects(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        "kept = []\n"
        "def handle(number): kept.append(bytearray(1000)); str(number)\n"
        "for number in range(100_000): handle(number)\n"
    )
    python = ["-E", f"PYTHONHOME={SYSTEM}/usr", "-E", "SEEP_PYTHON_OBJECTS=1"]
    trace = emulated(tmp_path / "trace", *python, SYSTEM / "usr/bin/python3", "-S", script)
    leak = emulated_report(trace)["leaks"][0]
    assert (leak["verdict"], leak["at"]["file"], leak["at"]["line"]) == ("growing", str(script), 2)
    assert leak["bytes_per_iteration"] == pytest.approx(1065, rel=0.05)
