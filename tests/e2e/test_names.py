"""Frames get their names afterwards, from wherever the files are; and never wrong ones."""

import contextlib
import functools
import http.server
import os
import platform
import re
import select
import shutil
import socket
import threading
from pathlib import Path

import pytest
from harness import compile_program, execute, line_of, record, report, seep, sites
from processes import preloading, warnings

SOURCE = "named_plugin.c"
NAMED = ("first_version", line_of(SOURCE, "/* allocates */"))
UNNAMED = (None, None)


def build_library(path, name="first_version", *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    return compile_program(SOURCE, path, f"-DLIBRARY={name}", "-shared", "-fPIC", *flags)


@pytest.fixture
def library(tmp_path):
    return build_library(tmp_path / "app/libplugin.so")


@pytest.fixture
def run(build, trace):
    """Gives a trace with no stored names, as plain preloading leaves."""

    def record_without_names(*libraries, **options):
        for names in record(trace, build(SOURCE), *libraries, **options).glob("*.seep-names"):
            names.unlink()
        return trace

    return record_without_names


def frames(result, size=1234):
    return [site["stack"][0] for site in sites(result) if site["live_bytes"] == size]


def name_in(trace, *flags, **options):
    """The allocating function and line, and the warnings."""
    result = report(trace, *flags, **options)
    (frame,) = frames(result)
    return (frame["function"], frame["line"]), warnings(result)


def split_debug(library, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    execute("objcopy", "--only-keep-debug", library, debug)
    execute("strip", library)


def build_id(library):
    return re.search(r"Build ID: (\w+)", execute("readelf", "-n", library).stdout)[1]


def test_unloaded_libraries_at_one_address_keep_their_names(build, library, tmp_path, trace):
    other = build_library(tmp_path / "app/libother.so", "other_version")
    done = execute(build(SOURCE), library, other, env=preloading(trace))
    assert len(set(done.stdout.split())) == 1, "the loader did not reuse the address"
    assert {(frame["function"], frame["module"]) for frame in frames(report(trace))} == {
        ("first_version", str(library)),
        ("other_version", str(other)),
    }


def test_a_library_loaded_by_a_relative_path(run, library):
    assert name_in(run("./libplugin.so", cwd=library.parent)) == (NAMED, [])


def test_a_stripped_library_gives_an_offset_and_not_the_nearest_name(run, library):
    execute("strip", library)
    trace = run(library)
    assert name_in(trace) == (UNNAMED, [])
    assert "libplugin.so+0x" in seep("report", "--at", "end", "--top", 0, trace).stdout


def test_a_missing_library(run, library):
    trace, copy = run(library), library.with_name("copy")
    library.rename(copy)
    name, (warning,) = name_in(trace)
    assert name == UNNAMED and f"{library} is missing" in warning
    (frame,) = frames(report(trace))
    assert execute("addr2line", "-fe", copy, frame["offset"]).stdout.split()[0] == NAMED[0]
    assert "is missing" in seep("report", "--at", "end", "--top", 0, trace).stderr


@pytest.mark.parametrize("build_id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_rebuilt_library(run, library, build_id_flag):
    os.utime(build_library(library, "first_version", build_id_flag), (1e9, 1e9))
    trace = run(library)
    assert name_in(trace) == (NAMED, [])
    build_library(library, "other_version", build_id_flag)
    name, (warning,) = name_in(trace)
    assert name == UNNAMED and "has changed" in warning


@pytest.mark.parametrize("place", ["plugin.debug", ".debug/plugin.debug"])
def test_a_separate_debug_file(run, library, tmp_path, place):
    debug = library.parent / place
    split_debug(library, debug)
    execute("objcopy", f"--add-gnu-debuglink={debug}", library)
    trace = run(library)
    assert name_in(trace) == (NAMED, [])
    split_debug(build_library(tmp_path / "other.so", "other_version"), debug)
    assert name_in(trace)[0] == UNNAMED


@pytest.mark.parametrize("layout", ["whole", "flat", "absolute link", "build ID", "debug folder"])
def test_sysroot(run, library, tmp_path, layout):
    root, identity = tmp_path / "root", build_id(library)
    inside = root / library.relative_to("/")
    inside.parent.mkdir(parents=True)
    if layout == "build ID":
        split_debug(library, root / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if layout == "debug folder":
        debug = root / f"usr/lib/debug/{library}.debug"
        split_debug(library, debug)
        execute("objcopy", f"--add-gnu-debuglink={debug}", library)
    trace = run(library)
    if layout in ("whole", "debug folder"):
        library.rename(inside)
    elif layout == "flat":
        library.rename(root / library.name)
    elif layout == "absolute link":
        library.rename(root / "libplugin.so.1.2")
        inside.symlink_to("/libplugin.so.1.2")
    build_library(library, "other_version")  # what this machine has at that path
    assert name_in(trace, "--sysroot", root) == (NAMED, [])


@pytest.mark.parametrize("here", ["stripped", "missing"])
def test_a_lone_debug_file_in_the_sysroot(run, library, tmp_path, here):
    split_debug(library, tmp_path / "root/any name.debug")
    trace = run(library)
    if here == "missing":
        library.unlink()
    assert name_in(trace, "--sysroot", tmp_path / "root") == (NAMED, [])


def test_a_stripped_copy_deep_in_the_sysroot(run, library, tmp_path):
    execute("strip", library)
    trace = run(library)
    (tmp_path / "root/old/lib").mkdir(parents=True)
    library.rename(tmp_path / "root/old/lib/any name")
    assert name_in(trace, "--sysroot", tmp_path / "root") == (UNNAMED, [])


def test_lines_that_are_packed_with_zstd_are_read_or_missed_aloud(run, library):
    execute("objcopy", "--compress-debug-sections=zstd", library)
    (function, line), said = name_in(run(library))
    assert function == NAMED[0]
    assert (line, said) == (NAMED[1], []) or (line is None and "zstd" in said[0])


@pytest.fixture
def stripped_holders(tmp_path):
    program = compile_program("holders.c", tmp_path / "svc")
    split_debug(program, tmp_path / "root/svc.debug")
    return program


def test_holders_in_a_stripped_program_are_offsets_until_symbols_come(
    stripped_holders, tmp_path, trace
):
    record(trace, stripped_holders, 60, flags=["--holders"])
    symbols = execute("nm", tmp_path / "root/svc.debug").stdout
    offset = int(re.search(r"(\w+) . event_log", symbols)[1], 16)
    text = seep("report", trace).stdout
    assert "held by svc+0x" in text and f"<- static data (svc+{offset:#x})" in text
    text = seep("report", "--sysroot", tmp_path / "root", trace).stdout
    assert "held by note_event" in text and "<- event_log" in text


def test_nothing_is_fetched_while_a_program_waits(stripped_holders, tmp_path, trace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
            "DEBUGINFOD_TIMEOUT": 1,
            "no_proxy": "127.0.0.1",
        }
        record(trace, stripped_holders, 60, flags=["--holders"], env=variables)
        assert select.select([server], [], [], 0)[0] == []
    assert report(trace)["findings"][0]["held_by"]


@pytest.fixture
def debuginfod(tmp_path):
    """A folder served on loopback, and the variables that make it the debuginfod server."""
    folder = tmp_path / "served"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield (
            folder,
            {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
                "no_proxy": "127.0.0.1",
            },
        )
        server.shutdown()


@pytest.mark.parametrize("here", ["stripped", "missing", "rebuilt"])
def test_debuginfod(run, library, debuginfod, here):
    folder, variables = debuginfod
    split_debug(library, folder / "buildid" / build_id(library) / "debuginfo")
    trace = run(library)
    if here == "missing":
        library.unlink()
    if here == "rebuilt":
        build_library(library, "other_version")
    assert name_in(trace)[0] == UNNAMED
    assert name_in(trace, env=variables) == (NAMED, [])


@pytest.mark.parametrize("here", ["stripped", "missing"])
def test_a_server_that_sends_another_build(run, library, debuginfod, tmp_path, here):
    folder, variables = debuginfod
    other = build_library(tmp_path / "other.so", "other_version")
    split_debug(other, folder / "buildid" / build_id(library) / "debuginfo")
    execute("strip", library)
    trace = run(library)
    if here == "missing":
        library.unlink()
    assert name_in(trace, env=variables)[0] == UNNAMED


@contextlib.contextmanager
def perf_map_of(done):
    path = Path(f"/tmp/perf-{int(done.stdout)}.map")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def generated_frame(trace, *flags):
    (frame,) = frames(report(trace, *flags), 4321)
    return frame["function"]


only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")
GENERATED = "JS:*compiled app.js:3"


@only_x86
def test_a_perf_map_is_kept_with_the_trace(build, tmp_path):
    program, exited, killed = build("perf_map.c"), tmp_path / "exited", tmp_path / "killed"
    with (
        perf_map_of(execute(program, env=preloading(exited))),
        perf_map_of(seep("run", "-q", "-o", killed, program, "killed", status=137)),
    ):
        pass
    assert generated_frame(exited) == generated_frame(killed) == GENERATED


@only_x86
def test_a_perf_map_that_was_left_behind(build, tmp_path, trace):
    done = execute(build("perf_map.c"), "killed", env=preloading(trace), status=-9)
    with perf_map_of(done) as path:
        assert generated_frame(trace) == GENERATED
        (tmp_path / "root/tmp").mkdir(parents=True)
        shutil.copy2(path, tmp_path / "root/tmp")
        later = path.stat().st_mtime + 600  # another process, with the same pid
        os.utime(path, (later, later))
        assert generated_frame(trace) is None
    assert generated_frame(trace, "--sysroot", tmp_path / "root") == GENERATED
