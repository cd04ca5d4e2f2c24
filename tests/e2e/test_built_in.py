"""Allocators that are linked into a program or a library."""

import functools
import platform
import re
import shutil
import sys

import pytest
from attach_harness import attach, holder, needs_ptrace, ready
from harness import (
    PROGRAMS,
    ROOT,
    SHIM,
    compile_program,
    execute,
    line_of,
    live_bytes,
    record,
    report,
    seep,
)
from test_allocators import library_path

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has patches")

SESSION_LINE = line_of("built_in.c", "the session")
SIMULATED = PROGRAMS / "simulated_mimalloc.c"
RENAMED = "malloc calloc realloc free posix_memalign mallocx sdallocx mallctl malloc_message"
TCMALLOC = ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]
# Debian has no archive of mimalloc. Its library behind libc is as much out of the loader's sight.
ALLOCATORS = {
    "jemalloc": ["-DPREFIX=", "-l:libjemalloc_pic.a", "-lm"],
    "prefixed jemalloc": ["-DPREFIX=own_", "RENAMED", "-lm"],
    "mimalloc": ["-DPREFIX=mi_", "-Wl,--no-as-needed", "-lc", "-lmimalloc"],
    "tcmalloc": ["-DPREFIX=", *TCMALLOC],
    "prefixed tcmalloc": ["-DPREFIX=tc_", "-no-pie", *TCMALLOC],
    "simulated mimalloc": ["-DPREFIX=mi_", SIMULATED],
}


@pytest.fixture(scope="module")
def linked(build, tmp_path_factory):
    @functools.cache
    def renamed():
        archive = tmp_path_factory.mktemp("archive") / "renamed.a"
        names = [f"--redefine-sym={name}=own_{name}" for name in RENAMED.split()]
        found = execute("cc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
        execute("objcopy", "--strip-debug", *names, found, archive)
        return archive

    def link(name, *flags):
        own = [renamed() if flag == "RENAMED" else flag for flag in ALLOCATORS[name]]
        return build("built_in.c", "-fno-builtin", *flags, *own)

    return link


def assert_is_the_sessions(leak):
    assert (leak["verdict"], leak["domain"], leak["at"]["line"]) == (
        "growing",
        "heap",
        SESSION_LINE,
    )
    assert holder(leak) == "sessions"


@pytest.mark.parametrize("name", ALLOCATORS)
@pytest.mark.long(but=2)
def test_its_leak_has_a_line_a_rate_and_a_holder(linked, tmp_path, trace, name):
    result = report(record(trace, linked(name), "leaky"))
    (leak,) = result["leaks"]
    assert_is_the_sessions(leak)
    assert leak["bytes_per_iteration"] == pytest.approx(200, rel=0.05)
    assert not result["warnings"] and not result["unexplained"]["bytes_per_second"]
    seep("check", "-o", tmp_path / "fixed", "--", linked(name), "fixed")


@pytest.mark.parametrize("name", ALLOCATORS)
def test_live_bytes_agree_with_the_programs_ledger(linked, trace, name):
    done = execute(linked(name), "ledger", env={"LD_PRELOAD": SHIM, "SEEP_OUT": trace})
    assert live_bytes(report(trace, "--top", 0), "keep_ledger", "heap") == int(done.stdout)


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc"])
@pytest.mark.long(but=1)
def test_stripped_it_is_judged_by_resident_memory(linked, tmp_path, name):
    program = linked(name, "-s")
    leaky = seep("check", "-o", tmp_path / "leaky", "--", program, "leaky", status=None)
    assert leaky.returncode in (1, 2) and "UNEXPLAINED" in leaky.stdout
    assert "not stripped" in " ".join(leaky.stdout.split())
    assert seep("check", "--max-peak", "heap=1GB", tmp_path / "leaky", status=2)
    fixed = seep("check", "-o", tmp_path / "fixed", "--", program, "fixed")
    assert "judged by its resident memory" in fixed.stdout


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["-DUNSAFE"], "cannot be hooked safely"),
        (["-DINLINED", "-Dmi_calloc=copied_calloc"], "copied its functions"),
    ],
)
def test_a_simulated_allocator_that_is_half_hidden_is_left_alone(linked, tmp_path, flags, cause):
    program = linked("simulated mimalloc", *flags)
    result = report(record(tmp_path / "leaky", program, "leaky"))
    assert not result["leaks"] and result["unexplained"]["bytes_per_second"] > 0
    assert any("mimalloc built in" in each and cause in each for each in result["warnings"])


def test_jemalloc_reports_the_calls_that_no_entry_sees(linked, tmp_path, trace):
    """As when its fast paths are copied into their callers: `malloc` and `free` have no symbols."""
    program = shutil.copy(linked("prefixed jemalloc"), tmp_path)
    execute("objcopy", "--strip-symbol=own_malloc", "--strip-symbol=own_free", program)
    done = seep("run", "-q", "-o", trace, "--", program, "ledger")
    assert live_bytes(report(trace, "--top", 0), "keep_ledger", "heap") == int(done.stdout)


def test_recording_goes_on_after_new_has_thrown(build, trace):
    record(trace, build("new_throws.cpp", *TCMALLOC))
    assert live_bytes(report(trace, "--top", 0), "keep") == 7000


@pytest.mark.parametrize("mode", ["handler", "jump", "pool"])
def test_the_programs_own_code_is_no_part_of_the_allocator(build, trace, mode):
    program = build("built_in_edges.cpp", "-l:libjemalloc_pic.a", "-lm")
    assert seep("run", "-q", "-o", trace, "--", program, mode).stdout == "42.5\n"
    result = report(trace, "--top", 0)
    assert (live_bytes(result, "fill_cache"), live_bytes(result, "keep")) == (0, 7000)


def test_a_stripped_file_that_exports_half_an_allocator_is_left_alone(linked, tmp_path):
    exported = [f"-Wl,--export-dynamic-symbol={name}" for name in ("mallocx", "malloc", "free")]
    result = report(record(tmp_path / "fixed", linked("jemalloc", "-s", *exported), "fixed"))
    assert any("have no symbols" in each for each in result["warnings"]) and not result["leaks"]


def test_a_fork_while_a_library_is_looked_into_does_not_hang(build, linked):
    library = linked("simulated mimalloc", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-Bsymbolic")
    execute(
        build("forks_while_loading.c"), library, env={"LD_PRELOAD": SHIM, "SEEP_START": "later"}
    )


def test_a_library_comes_and_goes_while_threads_start(build, linked, trace):
    library = linked("simulated mimalloc", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-Bsymbolic")
    result = report(record(trace, build("loads_libraries.c"), library, 100), "--top", 0)
    assert live_bytes(result, "open_session") == 100 * 50 * 200 and not result["warnings"]


@needs_ptrace
@pytest.mark.parametrize("name", ["jemalloc", "prefixed tcmalloc"])
@pytest.mark.long(but=1)
def test_an_attach_while_threads_are_in_the_allocator(linked, trace, name):
    with ready(linked(name), "threads") as process:
        attach(trace, process.pid, "1s", "--sample", "1KiB")
        assert process.poll() is None
    (leak, *_) = report(trace)["leaks"]
    assert leak["at"]["line"] == SESSION_LINE


KEEPS_RESULTS = """import ctypes, time
serve, results = ctypes.CDLL("LIBRARY").serve, []
for number in range(400):
    serve(100, 1)
    results.append(f"result {number}")
"""


def test_a_container_that_grows_in_step_with_unseen_blocks_leads(linked, trace):
    library = linked("prefixed jemalloc", "-DLIBRARY", "-shared", "-fPIC", "-s", *hidden(trace))
    script = KEEPS_RESULTS.replace("LIBRARY", str(library))
    room = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"}
    record(trace, sys.executable, "-c", script, env=room)
    leak = report(trace)["leaks"][0]
    assert leak["path"] == "__main__.results[…]"
    assert leak["bytes_per_iteration"] == pytest.approx(100 * 224, rel=0.25)
    screen = seep("report", trace).stdout
    assert "UNEXPLAINED" not in screen and "jemalloc built in" in " ".join(screen.split())


def hidden(trace):
    """Flags that export `serve` alone."""
    (versions := trace.with_name("versions")).write_text("{ global: serve; local: *; };")
    return [f"-Wl,--version-script={versions}"]


@pytest.mark.parametrize(
    "start, step, line",
    [("pass", "one.work()", 5), ("one.start_own_work()", "two.pass_time()", None)],
)
def test_a_librarys_thread_has_only_the_line_that_waits_for_it(tmp_path, trace, start, step, line):
    (tmp_path / "site-packages").mkdir()
    for name in "one", "two":
        compile_program(
            "library_threads.c", tmp_path / f"site-packages/{name}.so", "-shared", "-fPIC"
        )
    (tmp_path / "job.py").write_text(
        "import ctypes, time\n"
        "one, two = (ctypes.CDLL(f'site-packages/{name}.so') for name in ('one', 'two'))\n"
        f"{start}\nfor number in range(400):\n    {step}\n    time.sleep(0.0003)\n"
    )
    (leak,) = report(record(trace, sys.executable, "job.py", cwd=tmp_path))["leaks"]
    assert (leak["at"]["line"] if leak["at"].get("python") else None) == line


@pytest.mark.parametrize("name", ["jemalloc", "mimalloc", "tcmalloc"])
@pytest.mark.long(but=1)
def test_instructions_are_measured_as_objdump_does(build, name):
    listing = execute("objdump", "-d", "-j.text", "--insn-width=15", library_path(name)).stdout
    rows = re.findall(r"^ *(\w+):\t([\w ]+?) *\t(.*)$", listing, re.M)
    # What follows an instruction must make no difference.
    given = "".join(f"{code} 0f 0b\n" for _, code, _ in rows)
    found = execute(build("instructions.c", f"-I{ROOT}/shim"), input=given).stdout.splitlines()
    assert len(rows) == len(found) > 10_000
    for (address, code, words), answer in zip(rows, found):
        target = re.search(r"(?:# |(?:j\w+|call) +)(?:0x)?([0-9a-f]+)(?: <|$)", words)
        offset = int(target[1], 16) - int(address, 16) if target else -1
        assert (words, answer) == (words, f"{len(code.split())} {offset}")
