"""Libraries that are newer than Debian 12's, from conda-forge."""

import pytest
from harness import compile_program, execute, functions, growing, record, report, sites
from servers import conda

KEEPS_ITS_KEY = """import ctypes
libc = ctypes.CDLL(None)
libc.pthread_getspecific.restype = ctypes.c_void_p
before = libc.pthread_getspecific(0)
kept = [bytes(1000) for _ in range(1000)]
assert before and libc.pthread_getspecific(0) == before
"""


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


def test_libunwind_1_8_gives_whole_stacks_and_leaves_keys_alone(tmp_path):
    folder = tmp_path / "libraries"
    folder.mkdir()
    (folder / "libunwind.so.8").symlink_to(
        conda("libunwind", "libunwind=1.8.3") / "lib/libunwind.so.8"
    )
    options = {"flags": ["--force", "--unwind", "libunwind"], "env": {"LD_LIBRARY_PATH": folder}}
    shapes = compile_program("shapes.c", tmp_path / "shapes")
    result = report(record(tmp_path / "trace", shapes, 50, "marks", **options))
    assert result["warnings"] == []
    assert functions(growing(result, "grows_reachable")[0])[:3] == [
        "push",
        "grows_reachable",
        "main",
    ]
    record(tmp_path / "trace", "/usr/bin/python3", "-c", KEEPS_ITS_KEY, **options)


def test_pidfd_spawn_of_glibc_2_39(tmp_path, trace):
    root = conda("glibc", "sysroot_linux-64=2.39") / "x86_64-conda-linux-gnu/sysroot"
    newer = [f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath={root}/lib64"]
    spawner = compile_program("pidfd_spawner.c", tmp_path / "spawner", "-fPIC", "-pie", *newer)
    steps = compile_program("steps.c", tmp_path / "steps")
    execute(spawner, steps, "early")
    result = report(record(trace, spawner, steps, "marked-loop=100"))
    assert growing(result, "leak_in_loop") and sites(result, domain="os.descriptor")
