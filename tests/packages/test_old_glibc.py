"""The wheel on glibc 2.28: the real one of RHEL 8's rebuilds, which conda-forge has as a sysroot."""

import os
import re
import shutil

import pytest
from attach_harness import ready
from harness import compile_program, execute, growing, report
from processes import started
from test_awkward import SOURCES, build_with_plugins, check_run

NEWER_CALLS = r"\b(closefrom|close_range|execveat|_Fork|gettid|mallinfo2)\(|_SC_MINSIGSTKSZ"
LEFT_OUT = {
    "cxx_new": "the wheel's tools have no C++ compiler",
    "origin_dlopen": "it needs a search path of its own",
    "dlmopen_namespace": "before glibc 2.35 the loader does not list other namespaces",
}


@pytest.fixture(scope="module")
def root(wheel, tools, tmp_path_factory):
    """A system of nothing but glibc's run-time libraries, with the wheel's files under /usr."""
    root = tmp_path_factory.mktemp("root")
    shutil.copytree(tools / "x86_64-conda-linux-gnu/sysroot/lib64", root / "lib64", symlinks=True)
    execute(
        tools / "bin/python", "-m", "pip", "install", "--no-index", "--target", root / "usr", wheel
    )
    for folder in "proc", "dev", "tmp":
        (root / folder).mkdir()
    return root


def inside(root, *command, **options):
    mounts = 'mount --rbind /proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"'
    return execute("unshare", "--mount", "sh", "-ec", mounts, root, *command, **options)


@pytest.fixture(scope="module")
def old_build(tools, root):
    """The programs load that glibc by its path, so they also run outside the root."""
    compiler = tools / "bin/x86_64-conda-linux-gnu-gcc"
    search = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={root}/lib64"
    (root / str(root.parent)[1:]).mkdir(parents=True)
    (root / str(root)[1:]).symlink_to("/")

    def build(source, output, *flags):
        return compile_program(source, output, *flags, search, "-ldl", compilers=[compiler])

    return build


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
def test_it_records_and_reports_with_nothing_else_installed(root, old_build):
    old_build("shapes.c", root / "tmp/shapes")
    said = inside(root, "/usr/bin/seep", "check", "-o", "/tmp/trace", "--", "/tmp/shapes", status=1)
    assert said.stdout.count("GROWING") == 5 and "held by" in said.stdout and not said.stderr
    assert inside(root, "/lib64/libc.so.6").stdout.split("\n")[0].endswith("version 2.28.")


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_awkward_programs_are_unchanged_and_counted_exactly(root, old_build, tmp_path, source):
    if re.search(NEWER_CALLS, source.read_text()):
        pytest.skip("it needs a newer glibc")
    if source.stem in LEFT_OUT:
        pytest.skip(LEFT_OUT[source.stem])
    command = [root / "usr/bin/seep", "run", "-q", "-o", "trace", "--"]
    program = build_with_plugins(source, tmp_path, old_build)
    check_run(source.read_text(), [*command, program], tmp_path / "run")


def test_attaching(root, old_build, tmp_path):
    """The first has neither libdl nor libpthread. The second loads and unloads on 16 threads."""
    attach = [root / "usr/bin/seep", "attach", "--force", "-o", tmp_path / "trace", "--for"]
    shapes = old_build("shapes.c", tmp_path / "shapes", "-Wl,--as-needed")
    with started(shapes, 100_000) as process:
        execute(*attach, "2s", "-q", process.pid)
    assert growing(report(tmp_path / "trace"), "grows_reachable")[0]["held_by"]
    gauntlet = old_build("attach/gauntlet.c", tmp_path / "gauntlet", "-lm")
    plugin = old_build("attach/plugin.c", tmp_path / "plugin.so", "-shared", "-fPIC")
    with ready(gauntlet, plugin) as process:
        for _ in range(20):
            execute(*attach, "200ms", "-q", process.pid)
        process.terminate()
        assert process.communicate(timeout=60) == ("ok\n", "")
