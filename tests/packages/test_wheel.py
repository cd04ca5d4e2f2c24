"""The wheel and the other packages, as users install them. `make test-wheel` runs these."""

import os
import re
import signal
import sys

import pytest
from harness import ROOT, compile_program, execute, one_line
from manual import pages_for, run_page


@pytest.fixture(scope="module")
def bin(installed, wheel):
    return installed("--no-index", wheel)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return compile_program("shapes.c", tmp_path_factory.mktemp("bin") / "shapes")


def assert_fails_the_shapes(seep, shapes, trace):
    said = execute(*seep, "check", "-o", trace, "--", shapes, status=1).stdout
    assert "grows_reachable" in said and "held by" in said


def test_auditwheel_accepts_it(wheel, tools):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    said = " ".join(execute(tools / "bin/auditwheel", "show", wheel).stdout.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', said)[1]) <= 28


def test_the_command_and_the_module_work_without_the_clone(bin, shapes, tmp_path):
    assert_fails_the_shapes([bin / "seep"], shapes, tmp_path / "one")
    assert_fails_the_shapes([bin / "python", "-m", "seep"], shapes, tmp_path / "other")
    assert "d3js.org" in execute(bin / "seep", "report", "--html", "-", tmp_path / "one").stdout


def test_nothing_of_it_reaches_the_traced_program(bin, tmp_path):
    """Nor do the user's own libraries reach seep."""
    (tmp_path / "libglib-2.0.so.0").write_text("not a library")
    env = {"LD_LIBRARY_PATH": tmp_path}
    look = ["sh", "-c", "cat /proc/self/maps; env; grep SigIgn /proc/self/status"]
    for seep in [bin / "seep"], [bin / "python", "-m", "seep"]:
        seen = execute(
            *seep, "run", "-q", "--force", "-o", tmp_path / "trace", "--", *look, env=env
        )
        assert set(re.findall(r"/libexec/seep/(\S+)", seen.stdout)) == {"libseep.so"}
        assert f"LD_LIBRARY_PATH={tmp_path}\n" in seen.stdout
        assert not int(seen.stdout.split()[-1], 16) >> (signal.SIGPIPE - 1) & 1


def test_libunwind_comes_with_it(bin, tmp_path):
    flags = ["-q", "-o", tmp_path / "trace", "--unwind", "libunwind"]
    seen = execute(bin / "seep", "run", *flags, "--", "cat", "/proc/self/maps")
    assert "/libexec/seep/libunwind.so.8" in seen.stdout and not seen.stderr


def test_installed_into_a_plain_folder_and_removed_again(installed, bin, wheel, tmp_path):
    execute(bin / "pip", "install", "--no-index", "--target", tmp_path, wheel)
    shim = execute(sys.executable, "-m", "seep", "--shim", env={"PYTHONPATH": tmp_path}).stdout
    assert shim == f"{tmp_path}/libexec/seep/libseep.so\n"
    other = installed("--no-index", wheel)
    execute(other / "pip", "uninstall", "-y", "seep-leaks")
    assert not [path for path in other.parent.rglob("*seep*") if path.is_file()]


def test_installed_from_a_git_url(installed, shapes, tmp_path):
    bin = installed(f"git+{ROOT.as_uri()}")
    assert_fails_the_shapes([bin / "seep"], shapes, tmp_path / "trace")


@pytest.mark.parametrize(
    "host, words",
    [
        (("Linux", "x86_64", ("", "")), "musl"),
        (("Linux", "x86_64", ("glibc", "2.17")), "2.17"),
        (("Linux", "ppc64le", ("glibc", "2.36")), "ppc64le"),
        (("Darwin", "arm64", ("", "")), "Darwin"),
    ],
)
def test_a_build_on_a_simulated_other_system_is_refused_in_one_line(tools, tmp_path, host, words):
    system, machine, libc = host
    build = (
        f"import platform; platform.system = lambda: {system!r}; platform.machine = lambda: {machine!r}\n"
        f"platform.libc_ver = lambda: {libc!r}\n"
        f"import hatchling.build; hatchling.build.build_wheel({str(tmp_path)!r})"
    )
    one_line(execute(tools / "bin/python", "-Bc", build, cwd=ROOT, status=1), words)


def test_mold_links_it_and_lintian_finds_no_error(shapes, tmp_path):
    flags = [f"BUILD={tmp_path}", "LDFLAGS=-fuse-ld=mold", "CFLAGS=-O1", f"-j{os.cpu_count()}"]
    execute("make", "-C", ROOT, *flags, "deb", env={"MAKEFLAGS": ""}, timeout=900)
    assert_fails_the_shapes([tmp_path / "seep"], shapes, tmp_path / "trace")
    execute("lintian", "--fail-on", "error", *tmp_path.glob("*.deb"), timeout=600)


@pytest.mark.parametrize("page", pages_for("test-wheel"), ids=lambda page: page.name)
def test_the_manual(page, installed, tools, tmp_path):
    """`make install` gets a home of its own."""
    execute("git", "clone", "-q", ROOT, tmp_path / "clone")
    env = {
        "PATH": f"{installed('pip')}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tools.parents[1]),
    }
    run_page(page, tmp_path / "clone", "test-wheel", {**env, "HOME": str(tmp_path)})
