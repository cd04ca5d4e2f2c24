"""Who holds the memory, and what is lost."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, execute, functions, growing, line_of, record, report, seep

HOLDERS = ["--holders"]
POCL = Path("/etc/OpenCL/vendors/pocl.icd")


def finding_in(result, function, domain="heap"):
    """The fastest finding whose stack has the function."""
    return next(found for found in growing(result, function) if found["domain"] == domain)


def path_of(finding):
    """Each hop as its root, its Python type, or the first function outside libraries."""

    def name(hop):
        own = (f for f in hop.get("stack", []) if "/tests/programs/" in (f["file"] or ""))
        return hop.get("root") or hop.get("type") or next(own, {"function": "?"})["function"]

    return [name(hop).split("(")[0] for hop in finding["held_by"]]


def lost_bytes(result):
    return sum(process["lost_bytes"] for process in result["processes"])


@pytest.fixture(scope="module")
def events(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("events"), build("holders.c"), 60, flags=HOLDERS)


def test_frames_are_held_by_events_and_only_pairs_are_lost(events):
    result = report(events)
    frames = finding_in(result, "read_frame")
    assert path_of(frames) == ["note_event", "main", "event_log"]
    assert frames["held_share"] > 0.95
    assert path_of(finding_in(result, "note_event")) == ["main", "event_log"]
    losers = [found for found in growing(result) if found["lost_bytes"]]
    assert {functions(found)[0] for found in losers} == {"lose_pair"}
    assert not any(found["held_by"] for found in losers)
    # A stale register or stack slot may keep the last pair.
    assert sum(found["lost_bytes"] for found in losers) in (59_000, 60_000)
    assert lost_bytes(result) in (59_000, 60_000)


def test_text_report_shows_the_path_and_the_loss(events):
    text = seep("report", "--top", 0, events).stdout
    line = line_of("holders.c", "event *record = malloc")
    assert re.search(rf"held by note_event \(holders.c:{line}\)\n.*\n +<- event_log ", text)
    assert "lost: nothing points to" in text


def test_max_lost(events, build, tmp_path):
    assert "lose_pair" in seep("check", "--max-lost", "50kB", events, status=1).stdout
    seep("check", "--max-lost", "60kB", events)
    (tmp_path / "known").write_text("leak:lose_pair\n")
    seep("check", "--max-lost", 0, "--suppress", tmp_path / "known", events)
    seep("check", "--max-lost", 0, "--", build("holders/keepers.c"), "cache")


def test_max_lost_needs_snapshots_and_every_block(build, tmp_path):
    program = build("holders.c")
    for flags, cause in ([], "without --holders"), (["--sample", "4KiB"], "sampled"):
        trace = record(tmp_path / cause, program, 10, flags=flags)
        assert cause in seep("check", "--max-lost", "1GB", trace, status=2).stdout
        assert "lost_bytes" not in report(trace)["processes"][0]
    done = seep("check", "--max-lost", 0, "--sample", "4KiB", "--", program, status=2)
    assert "--sample" in done.stderr


@pytest.mark.parametrize("allocator", [[], ["--allocator", "jemalloc"]], ids=["glibc", "jemalloc"])
def test_cxx_containers_cycles_and_thread_locals(build, trace, allocator):
    result = report(record(trace, build("holders/containers.cpp"), flags=HOLDERS + allocator))
    for kind in ("vector", "map", "hash", "list", "deque", "thread"):
        found = finding_in(result, f"make_for_{kind}")
        *hops, root = path_of(found)
        assert root == f"app::in_{kind}" and 1 <= len(hops) <= 2, kind
        assert found["lost_bytes"] == 0
    assert finding_in(result, "make_for_list")["held_by"][0]["chain"]
    assert path_of(finding_in(result, "make_for_stack")) == ["work", "a thread's stack"]
    cycle = finding_in(result, "make_for_cycle")
    assert (cycle["held_by"], cycle["lost_bytes"]) == ([], 150 * 17000)


def test_jemallocs_notes_on_the_address_space_hold_nothing(build, trace):
    record(trace, build("holders/huge_block.c"), flags=[*HOLDERS, "--allocator", "jemalloc"])
    assert lost_bytes(report(trace)) == 2 << 30


@pytest.mark.parametrize("seed", range(1, 9))
def test_lost_bytes_of_random_graphs(build, trace, seed):
    done = seep("run", "-q", *HOLDERS, "-o", trace, "--", build("holders/random_graph.c"), seed)
    truth = int(done.stdout)
    assert lost_bytes(report(trace)) == truth > 0

    sanitized = execute(build("holders/random_graph.c", "-fsanitize=leak"), seed, status=23)
    assert f"LeakSanitizer: {truth} byte(s) leaked" in sanitized.stderr


@pytest.fixture
def kept(build, trace):
    def run(mode, **options):
        return report(record(trace, build("holders/keepers.c"), mode, flags=HOLDERS, **options))

    return run


def test_the_path_follows_growth_and_not_a_larger_cache(kept):
    assert path_of(finding_in(kept("cache"), "make_item")) == ["append", "history"]


def test_a_child_has_holders_through_inherited_blocks(kept):
    result = kept("child")
    found = finding_in(result, "make_item")
    assert found["pids"] == [result["processes"][1]["pid"]]
    assert path_of(found) == ["append", "?", "registry"]
    assert lost_bytes(result) == 0


def test_a_host_block_holds_a_pool_block(kept):
    assert path_of(finding_in(kept("pool"), "take_row", "pool.rows")) == ["append", "history"]


def test_a_sparse_mapping_is_a_holder(kept):
    assert path_of(finding_in(kept("mapping"), "make_item")) == ["in_a_mapping", "mapped_table"]


@pytest.mark.parametrize("holder", ["mapped_image", "generated_code"])
def test_what_a_runtime_points_to_from_outside_the_heap_is_not_lost(build, trace, holder):
    assert lost_bytes(report(record(trace, build(f"holders/{holder}.c"), flags=HOLDERS))) == 0


def test_a_killed_program_without_marks_has_holders(kept):
    assert path_of(finding_in(kept("killed", status=137), "make_item")) == ["append", "history"]


@pytest.mark.skipif(not POCL.exists(), reason="PoCL is not installed")
def test_a_host_block_holds_an_opencl_buffer(build, trace, tmp_path):
    program = build("holders/opencl_tiles.c", "-lOpenCL")
    env = {"OCL_ICD_VENDORS": POCL, "XDG_CACHE_HOME": tmp_path}
    result = report(record(trace, program, flags=HOLDERS, env=env))
    assert path_of(finding_in(result, "keep_buffer", "opencl.memory")) == ["add_tile", "tiles"]
    assert finding_in(result, "drop_buffer", "opencl.memory")["lost_bytes"] >= 39 * 4096


def test_python_types_lines_and_variables(trace):
    script = PROGRAMS / "holders/objects.py"
    result = report(record(trace, "/usr/bin/python3", script, flags=HOLDERS))
    frames = finding_in(result, "read_frame")
    assert (frames["type"], path_of(frames)) == ("bytes", ["Event", "list", "__main__.events"])
    assert path_of(finding_in(result, "read_row")) == ["dict", "type", "__main__.Store"]
    assert path_of(finding_in(result, "read_sample")) == [
        "list",
        "a local variable of running Python code",
    ]
    event, events = (line_of(script, marker) for marker in ("# the event", "# the list"))
    assert (
        f"held by Event, from objects.py:{event}\n"
        f"       <- list, from objects.py:{events}\n"
        "       <- __main__.events\n"
    ) in seep("report", trace).stdout


def test_pythons_free_lists_are_not_lost(trace):
    script = (
        "import gc, os; gc.collect(); rows = [(i, i) for i in range(5000)]; del rows; os._exit(0)"
    )
    record(trace, "/usr/bin/python3", "-c", script, flags=HOLDERS)
    assert lost_bytes(report(trace)) < 2000  # the dead tuples alone are 112 kB


def test_python_objects_with_a_stray_reference_are_lost(trace):
    script = """
import ctypes, gc, os
def leak():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([bytes(10000)]))
for _ in range(100):
    leak()
gc.collect()
os._exit(0)
"""
    record(trace, "/usr/bin/python3", "-c", script, flags=HOLDERS)
    assert lost_bytes(report(trace)) == pytest.approx(100 * 10100, rel=0.05)


def test_a_damaged_snapshot_file_is_no_evidence(build, trace):
    record(trace, build("holders.c"), 10, flags=HOLDERS)
    (file,) = trace.glob("*-holders")
    whole = file.read_bytes()
    for damaged in (whole[:-3], whole[:30] + b"\xff" * 9 + whole[39:], b"not a snapshot"):
        file.write_bytes(damaged)
        assert "snapshot" in seep("check", "--max-lost", "1GB", trace, status=2).stdout
    file.unlink()
    assert "snapshots is missing" in seep("check", "--max-lost", "1GB", trace, status=2).stdout
    assert any("has no holder" in warning for warning in report(trace)["warnings"])
