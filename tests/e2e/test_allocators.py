"""Other allocators under the shim, pools, mappings, and what resident memory is made of."""

import functools
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SHIM,
    execute,
    functions,
    growing,
    live_bytes,
    one_line,
    record,
    report,
    seep,
    sites,
)
from processes import expected_and_found, preloading, warnings

LIBRARIES = {
    "jemalloc": "libjemalloc.so.2",
    "mimalloc": "libmimalloc.so",
    "tcmalloc": "libtcmalloc_minimal.so.4",
}


@functools.cache
def library_path(name):
    return Path(execute("cc", f"-print-file-name={LIBRARIES[name]}").stdout.strip()).resolve()


def verdicts(result):
    return {
        (name, site["verdict"])
        for site in sites(result)
        for name in functions(site)
        if name.startswith(("grows_", "bounded_"))
    }


@pytest.mark.long
def test_shapes_has_the_same_verdicts_on_jemalloc(build, tmp_path):
    shapes = build("shapes.c"), 400, "marks"
    on_glibc = report(record(tmp_path / "glibc", *shapes))
    on_jemalloc = report(record(tmp_path / "jemalloc", *shapes, flags=["--allocator", "jemalloc"]))
    assert verdicts(on_jemalloc) == verdicts(on_glibc)
    assert len(growing(on_jemalloc)) == len(growing(on_glibc)) == 5
    assert not sites(on_jemalloc, domain="mmap")


@pytest.mark.parametrize("way", ["flag", "path", "preloaded", "variable", "listed"])
def test_jemalloc_serves_the_program_and_its_children(build, trace, way):
    script = f"grep -q libjemalloc /proc/$$/maps && exec env {build('steps.c')} late"
    command, library = ["sh", "-c", script], library_path("jemalloc")
    if way in ("flag", "path"):
        record(trace, *command, flags=["--allocator", "JEmalloc" if way == "flag" else library])
    elif way == "preloaded":
        record(trace, *command, env={"LD_PRELOAD": library})
    elif way == "variable":
        execute(*command, env=preloading(trace, SEEP_ALLOCATOR="jemalloc"))
    else:
        execute(*command, env=preloading(trace, LD_PRELOAD=f"{SHIM} {library}"))
    result = report(trace)
    assert live_bytes(result, "leak_late") == 2000 and not warnings(result)


def test_linked_jemalloc_and_its_own_interface(build, trace):
    result = report(record(trace, build("mallocx.c", "-ljemalloc")))
    expected = {"leak_mallocx": 1000, "leak_rallocx": 50000, "leak_xallocx": 1010}
    expected |= {"released": 0, "released_too": 0}
    assert {name: live_bytes(result, name) for name in expected} == expected
    assert not warnings(result)


@pytest.mark.parametrize("allocator", LIBRARIES)
@pytest.mark.long(but=2)
def test_counts_are_the_same_on_every_allocator(build, tmp_path, allocator):
    flags = ["--allocator", library_path(allocator)]
    names = ["tls_destructors.c", "libc_allocations.c", "exit_from_thread.c"]
    # mimalloc's `new` aborts where it should throw, with or without seep.
    for name in names + ["cxx_new.cpp"] * (allocator != "mimalloc"):
        source = PROGRAMS / "awkward" / name
        result = report(record(tmp_path / name, build(source), flags=flags))
        expected, found = expected_and_found(source.read_text(), result)
        assert found == expected and not warnings(result), name


@pytest.mark.parametrize("allocator", [None, *LIBRARIES])
def test_mappings(build, trace, allocator):
    flags = ["--allocator", library_path(allocator)] if allocator else []
    result = report(record(trace, build("mappings.c"), flags=flags))
    rates = {
        (finding["domain"], functions(finding)[0]): finding["bytes_per_iteration"] / 65536
        for finding in growing(result)
    }
    assert rates == pytest.approx(
        {
            ("mmap", "keeps_a_quarter"): 1,
            ("mmap", "commits_reserved"): 2,
            ("mmap", "remaps_larger"): 3,
            ("heap", "large_malloc"): 64,
        },
        rel=0.1,
    )
    assert live_bytes(result, domain="mmap") == 100 * 6 * 65536


def test_an_allocator_ahead_of_the_shim_gets_a_warning(build, trace):
    ahead = f"{library_path('jemalloc')}:{SHIM}"
    execute(build("steps.c"), "late", env=preloading(trace, LD_PRELOAD=ahead))
    assert "malloc of its own" in warnings(report(trace))[0]


def test_a_malloc_that_seep_does_not_know_gets_a_warning(build, trace):
    record(trace, build("own_allocator.c"))
    assert "judged by its resident memory" in " ".join(seep("report", trace).stdout.split())


def test_a_program_built_with_address_sanitizer_runs(build, trace):
    record(trace, build("steps.c", "-fsanitize=address"), "[", "many=9000", "]", "late")
    assert live_bytes(report(trace), "leak_late") == 2000


def test_an_allocator_that_cannot_be_loaded(build, tmp_path, trace):
    (tmp_path / "text.so").write_text("no library")
    for name in "nosuch", tmp_path / "text.so", tmp_path:
        done = seep("run", "--allocator", name, "-o", trace, build("steps.c"), status=125)
        one_line(done, "--allocator", name)


@pytest.mark.parametrize(
    "flags", [(), ("-fno-pie", "-no-pie"), ("-O0",)], ids=["pie", "fixed", "frames"]
)
def test_pools(build, trace, flags):
    program = build("pools.c", *flags)
    execute(program)
    result = report(record(trace, program))
    (finding,) = growing(result)
    assert (finding["domain"], functions(finding)[:2]) == ("pool.rows", ["take_row", "main"])
    assert finding["bytes_per_iteration"] == pytest.approx(300)
    peaks = result["processes"][0]["peak_bytes"]
    assert peaks == {"heap": 1 << 20, "pool.rows": 30000, "pool.buffers": 5000}


@pytest.mark.long
def test_retention_is_not_a_leak(build, trace):
    """Without a snapshot, nothing tells which blocks keep the free pages."""
    done = seep("run", "--light", "-o", trace, "--", build("retention.c"))
    assert "retention, not a leak" in done.stderr
    result = report(trace)
    assert not growing(result)
    resident = dict(result["processes"][0]["resident"])
    assert resident["allocator_free"] == pytest.approx(400e6, rel=0.05)
    assert resident["heap_live"] == pytest.approx(3.2e6, rel=0.05)
    assert resident.pop("total") == pytest.approx(sum(resident.values()))
    first_screen = " ".join(seep("report", trace).stdout.splitlines()[:8])
    assert "retention" in first_screen and "malloc_trim" in first_screen


@pytest.mark.parametrize(
    ("allocator", "kind", "part", "advice"),
    [
        (None, "files", "files", "mapped files"),
        (None, "static", "other", "static data"),
        (None, "mapped", "mappings", None),
        ("mimalloc", "static", "other", "static data"),
    ],
)
@pytest.mark.long(but=1)
def test_resident_memory_outside_the_heap(build, trace, allocator, kind, part, advice):
    flags = ["--allocator", library_path(allocator)] if allocator else []
    result = report(record(trace, build("resident.c"), kind, flags=flags))
    assert not growing(result)
    assert result["processes"][0]["resident"][part] == pytest.approx(100 << 20, rel=0.2)
    assert advice in result["retention"] if advice else result["retention"] is None


@pytest.mark.long
def test_what_another_allocator_keeps_is_measured(build, trace):
    flags = ["--allocator", library_path("tcmalloc")]
    result = report(record(trace, build("retention.c"), flags=flags))
    assert result["processes"][0]["resident"]["allocator_free"] == pytest.approx(400e6, rel=0.1)
