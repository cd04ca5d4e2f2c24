"""Every function by which jemalloc, mimalloc and tcmalloc allocate is recorded, and only once."""

import re

import pytest
from harness import execute, growing, live_bytes, record, report, sites
from test_allocators import LIBRARIES, library_path

# The arguments of each family, by the end of its name. allocator_api.c explains the letters.
ARGUMENTS = [
    (r"posix_memalign", "PAS"),
    (r"reallocarr", "P1S"),
    (r"(memalign|aligned_alloc|^_aligned_malloc)", "AS"),
    (r"aligned_offset_recalloc", "O1SA0"),
    (r"(recalloc|reallocn|reallocarray)(_aligned(_at)?)?", "O1SA0"),
    (r"(rallocx|urealloc)", "OS00"),
    (r"(realloc|reallocf|rezalloc)(_aligned(_at)?)?", "OSA0"),
    (r"ucalloc", "1S0"),
    (r"(calloc|mallocn|new_n)(_aligned(_at)?)?", "1SA0"),
    (r"(strdup|mbsdup|strndup)", "TS"),
    (r"(mallocx|u[mz]alloc(_small)?)", "S0"),
    (r"([mzv]alloc|new|newarray)(_aligned)?(_at|_nothrow|_skip_new_handler)?", "SA0"),
]
# These allocate too, but their sizes are not the test's to choose.
OTHERS = r"xallocx|expand|realpath|dupenv_s|wcsdup|_small$"
NEVER_ALLOCATE = r"heap_(try_)?new$|subproc_new$|^[ns]allocx|_nallocx|dallocx"
MAY_ALLOCATE = (
    r"alloc[a-z]*$|alloc_aligned|alloc_new|dup$|_new(array)?(_n|_al.*|_noth.*|_re.*)?$|align$"
)


def calls_for(library):
    listed = execute("nm", "-D", "--defined-only", library).stdout
    for name in re.findall(r" [TW] (?!_Z)(\w+)", listed):
        if not re.search(MAY_ALLOCATE, name) or re.search(f"{OTHERS}|{NEVER_ALLOCATE}|theap", name):
            continue
        (letters, *_) = (letters for end, letters in ARGUMENTS if re.search(f"{end}$", name))
        yield f"{name}={'H' * name.startswith('mi_heap')}{letters}"


@pytest.mark.parametrize("name", LIBRARIES)
@pytest.mark.long(but=1)
def test_each_exported_function(build, tmp_path, name):
    library = library_path(name)
    calls = list(calls_for(library))
    assert len(calls) >= 8
    for call in calls:
        flags = ["--force", "--allocator", library]
        result = report(record(tmp_path, build("allocator_api.c"), call, flags=flags))
        (kept,) = (site for site in sites(result, "keep") if site["live_blocks"])
        assert (call, kept["live_bytes"], kept["allocations"]) == (call, 5000, 1)


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("mimalloc", ["mi_malloc=S=free", "malloc=S=mi_free", "mi_new=S=mi_free_size"]),
        ("mimalloc", ["mi_heap_malloc=HS", "mi_heap_malloc=HS=mi_heap_destroy"]),
        ("tcmalloc", ["tc_malloc=S=free", "malloc=S=tc_free", "tc_new=S=tc_delete_sized"]),
    ],
)
def test_any_of_them_may_free_a_block(build, trace, name, calls):
    flags = ["--allocator", library_path(name)]
    result = report(record(trace, build("allocator_api.c"), *calls, flags=flags))
    assert sites(result, "keep") and live_bytes(result, "keep") == 0


@pytest.mark.parametrize("way", ["linked", "bound at once", "flag"])
def test_a_simulated_allocator_with_its_own_strdup(build, trace, way):
    library = build("own_strdup.c", "-DLIBRARY", "-shared", "-fPIC", "-fno-builtin")
    flags = {"linked": [library], "bound at once": [library, "-fno-plt", "-Wl,-z,now"], "flag": []}
    program = build("own_strdup.c", "-fno-builtin", *flags[way])
    result = report(record(trace, program, flags=["--allocator", library] * (way == "flag")))
    assert sum(finding["bytes_per_iteration"] for finding in growing(result)) == 20_000 + 100 + 1000
