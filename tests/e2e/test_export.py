"""`seep export`: the real tools read each format, and every total is the report's."""

import gzip
import re
from dataclasses import dataclass, field

import pytest
from harness import execute, line_of, live_bytes, one_line, record, report, seep, sites

FORMATS = ["massif", "pprof", "folded"]


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")

    def trace_of(source, *arguments):
        trace = folder / "-".join(map(str, [source, *arguments]))
        return trace if trace.exists() else record(trace, build(source), *arguments)

    return trace_of


@pytest.fixture
def shapes(recorded):
    return recorded("shapes.c", 100, "marks")


@pytest.fixture
def workers(recorded):
    return recorded("two_workers.c")


@pytest.fixture
def export(tmp_path):
    def to_file(kind, trace, *flags):
        seep("export", "--format", kind, "-o", tmp_path / kind, *flags, trace)
        return tmp_path / kind

    return to_file


@dataclass
class Node:
    size: int
    label: str
    callers: list = field(default_factory=list)

    def under(self, function):
        if f": {function} (" in self.label:
            return self.size
        return sum(caller.under(function) for caller in self.callers)


def read_node(lines, depth):
    count, size, label = re.fullmatch(rf" {{{depth}}}n(\d+): (\d+) ([^#]+)", next(lines)).groups()
    node = Node(int(size), label, [read_node(lines, depth + 1) for _ in range(int(count))])
    assert node.size > 0
    assert not node.callers or sum(caller.size for caller in node.callers) == node.size
    return node


def read_massif(path):
    """Each snapshot's (kind, total, tree). Checks what ms_print lets pass but viewers do not."""
    lines = iter(path.read_text().removesuffix("\n").split("\n"))
    assert next(lines).startswith("desc: ") and next(lines).startswith("cmd: ")
    assert next(lines) == "time_unit: ms"
    snapshots, times = [], []
    for line in lines:
        head = "\n".join([line, *(next(lines) for _ in range(7))])
        time, total, kind = re.fullmatch(
            rf"#-{{11}}\nsnapshot={len(snapshots)}\n#-{{11}}\ntime=(\d+)\nmem_heap_B=(\d+)\n"
            r"mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=(empty|detailed|peak)",
            head,
        ).groups()
        tree = None if kind == "empty" else read_node(lines, 0)
        assert not tree or tree.size == int(total)
        times.append(int(time))
        snapshots.append((kind, int(total), tree))
    assert times == sorted(times)
    return snapshots


def pprof(path, *flags):
    """The total, and each function's cumulative figure."""
    done = execute("go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *flags, path)
    assert done.stderr == ""
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +(\d+)B? +\S+%  (.*)$", done.stdout, re.M)
    return int(re.search(r"of (\d+)B? total", done.stdout)[1]), {
        name: int(size) for size, name in rows
    }


def read_folded(path):
    rows = [line.rsplit(" ", 1) for line in path.read_text().split("\n")[:-1]]
    assert len({stack for stack, _ in rows}) == len(rows)
    return {tuple(stack.split(";")): int(size) for stack, size in rows}


def total_of(kind, path):
    if kind == "massif":
        execute("ms_print", path)
        return read_massif(path)[-1][1]
    return pprof(path)[0] if kind == "pprof" else sum(read_folded(path).values())


def test_massif_has_the_peak_and_the_end(shapes, export):
    path = export("massif", shapes)
    snapshots = read_massif(path)
    at_peak = report(shapes, "--at", "peak")
    peak = at_peak["processes"][0]["peak_bytes"]["heap"]
    ((total, tree),) = ((total, tree) for kind, total, tree in snapshots if kind == "peak")
    assert total == peak == max(total for _, total, _ in snapshots)
    assert tree.under("bounded_big_base") == 200 << 20
    assert tree.under("grows_reachable") == live_bytes(at_peak, "grows_reachable") > 0
    assert snapshots[-1][1] == live_bytes(report(shapes), domain="heap") == 100 * 64

    printed = execute("ms_print", path).stdout
    assert "(peak)" in printed and f"({peak:,}B) (heap allocation functions)" in printed
    assert f"grows_lost (shapes.c:{line_of('shapes.c', 'SITE grows_lost')})" in printed


def test_massif_details_the_moment_asked_for(shapes, export):
    trees = [
        tree for _, _, tree in read_massif(export("massif", shapes, "--at", "mark:37")) if tree
    ]
    wanted = live_bytes(report(shapes, "--at", "mark:37"), domain="heap")
    assert (wanted, 37 * 4096) in [(tree.size, tree.under("grows_reachable")) for tree in trees]


@pytest.mark.parametrize("at", ["end", "peak", "mark:50"])
def test_pprof_and_folded_equal_the_report(shapes, export, at):
    result = report(shapes, "--at", at)
    path = export("pprof", shapes, "--at", at)
    gzip.decompress(path.read_bytes())
    for index, name in [
        ("inuse_space", "live_bytes"),
        ("inuse_objects", "live_blocks"),
        ("alloc_space", "allocated_bytes"),
        ("alloc_objects", "allocations"),
    ]:
        total, by_function = pprof(path, f"-sample_index={index}")
        assert total == sum(site[name] for site in sites(result, domain="heap"))
        assert by_function["grows_lost"] == sum(site[name] for site in sites(result, "grows_lost"))

    folded = read_folded(export("folded", shapes, "--at", at))
    assert sum(folded.values()) == live_bytes(result, domain="heap")
    leaf = f"grows_lost (shapes.c:{line_of('shapes.c', 'SITE grows_lost')})"
    (stack,) = (stack for stack in folded if stack[-1] == leaf)
    assert stack[-2].startswith("main (") and folded[stack] == live_bytes(result, "grows_lost")


def test_pprof_can_focus_on_what_grows(shapes, export):
    _, by_function = pprof(export("pprof", shapes, "--at", "mark:99"), "-tagfocus=verdict=growing")
    assert by_function["grows_reachable"] == 99 * 4096
    assert "bounded_big_base" not in by_function


def test_processes_are_summed_except_in_massif(workers, export):
    assert total_of("pprof", export("pprof", workers)) == 9_000_000
    assert total_of("folded", export("folded", workers)) == 9_000_000
    one_line(seep("export", "--format", "massif", workers), "one process", "--pid")


@pytest.mark.parametrize("kind", FORMATS)
def test_one_process_or_one_domain(workers, export, kind):
    parent, child = (process["pid"] for process in report(workers)["processes"])
    assert total_of(kind, export(kind, workers, "--pid", parent)) == 4_000_000
    assert total_of(kind, export(kind, workers, "--pid", child)) == 5_000_000
    assert total_of(kind, export(kind, workers, "--domain", "mmap")) == 100 * 4096
    assert total_of(kind, export(kind, workers, "--domain", "POOL.rows")) == 100 * 300


def test_massif_sums_small_callers(recorded, export):
    path = export("massif", recorded("many_stacks.c", 12, 1))
    assert total_of("massif", path) == 16 * 4096 + 16 * 2**12
    assert "all below massif's threshold" in path.read_text()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_program_that_allocates_nothing(trace, export, kind):
    path = export(kind, record(trace, "true"))
    assert total_of(kind, path) == 0


def test_odd_names_stay_text(recorded, export):
    trace = recorded("odd_names.c")
    for kind in FORMATS:
        assert total_of(kind, export(kind, trace)) == 100 * 1000
        assert total_of(kind, export(kind, trace, "--domain", "pool")) == 100
    (stack,) = read_folded(export("folded", trace))
    assert stack[-1].startswith("<img src=x onerror=alert(3)>,#' 12 (") and "\\x1b[31m" in stack[-1]
    assert "alert(3)>;_' 12 (" in execute("ms_print", export("massif", trace)).stdout
    assert pprof(export("pprof", trace))[1]["<img src=x onerror=alert(3)>;#' 12"] == 100 * 1000


def test_an_incomplete_trace_warns(build, trace):
    record(trace, build("many_stacks.c"), 14, 1, flags=["--max-size", "64KiB"])
    (warning, *_) = report(trace)["warnings"]
    assert warning in seep("export", "--format", "folded", trace).stderr


def test_refusals_leave_the_old_file(workers, tmp_path):
    old = tmp_path / "old"
    old.write_text("good")
    for flags, words in [
        ([], ["--format"]),
        (["--format", "svg"], ["svg", "massif"]),
        (["--format", "pprof", "--domain", "pool"], ["pool.rows", "pool.names"]),
        (["--format", "pprof", "--domain", "cuda.device"], ["cuda.device"]),
        (["--format", "massif", "--pid", 1], ["no process 1"]),
    ]:
        one_line(seep("export", "-o", old, *flags, workers, status=2), *words)
        assert old.read_text() == "good"
    one_line(
        seep("export", "--format", "folded", "-o", "/dev/full", workers, status=2), "/dev/full"
    )
