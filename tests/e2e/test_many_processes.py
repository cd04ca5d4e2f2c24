"""Jobs of very many processes, whose files are packed. `make test-keep` runs these at full size."""

import os
import re
import shutil

import pytest
from harness import SEEP, execute, growing, live_bytes, record, report, seep
from keep_harness import MB, disk_bytes, kept, most_disk_until_end

FULL = bool(os.environ.get("KEEP_FULL"))


def commands(count, command="/bin/true"):
    return "sh", "-c", f"for i in $(seq {count}); do {command}; done"


def test_short_commands_take_little_disk_and_memory(trace):
    count = 5000 if FULL else 600
    record(trace, *commands(count))
    assert disk_bytes(trace) <= 10 * MB + count * 2000
    done = execute("/usr/bin/time", "-f", "%M", SEEP, "report", trace)
    assert int(done.stderr.split()[-1]) * 1024 <= 30 * MB + count * 20_000
    result = report(trace)
    assert sum(process["command"] == ["/bin/true"] for process in result["processes"]) == count
    assert (result["gaps"], result["warnings"]) == ([], [])


@pytest.fixture(scope="module")
def job(build, tmp_path_factory):
    """A leaking job's trace before it is packed, and after. Packing adds one `true` to it."""
    folder = tmp_path_factory.mktemp("job")
    script = f"{build('known_leak.c')}; for i in $(seq 300); do ls / >/dev/null; done"
    shim = {"LD_PRELOAD": SEEP.with_name("libseep.so"), "SEEP_OUT": folder / "loose"}
    execute("sh", "-c", script, env=shim)
    shutil.copytree(folder / "loose", folder / "packed")
    record(folder / "packed", "true", flags=["--append"])
    return folder


def has_few_files(trace):
    return sum(path.suffix != ".seep-names" for path in trace.iterdir()) < 10


def test_packing_loses_no_figure(job):
    loose, packed = report(job / "loose"), report(job / "packed")
    assert has_few_files(job / "packed")
    assert packed["processes"][:-1] == loose["processes"]
    assert packed["findings"] == loose["findings"] != []


@pytest.mark.long
def test_a_kill_between_packing_and_removing_counts_nothing_twice(job, trace):
    shutil.copytree(job / "packed", trace)
    shutil.copytree(job / "loose", trace, dirs_exist_ok=True)
    count = len(report(job / "packed")["processes"])
    assert len(report(trace)["processes"]) == count
    record(trace, "true", flags=["--append"])
    assert len(report(trace)["processes"]) == count + 1 and has_few_files(trace)


@pytest.mark.parametrize("harm", ["cut", "flipped", "half an entry more"])
@pytest.mark.long(but=1)
def test_a_damaged_pack_is_a_gap(job, trace, harm):
    shutil.copytree(job / "packed", trace)
    (pack,) = trace.glob("*-pack")
    data = pack.read_bytes()
    harmed = {"cut": data[:-10], "flipped": data[:-10] + bytes([data[-10] ^ 1]) + data[-9:]}
    pack.write_bytes(harmed.get(harm, data + data[40:100]))
    assert bool(report(trace)["gaps"]) == (harm in harmed)


@pytest.mark.long
def test_any_number_of_commands_stays_within_a_bound(trace):
    count = 50_000 if FULL else 2400
    with kept(trace, 10 * MB, *commands(count)) as run:
        assert most_disk_until_end(run, trace) <= 10 * MB
    result = report(trace)
    assert result["gaps"] == [] and len(result["processes"]) < 2300
    (left_out,) = re.findall(r"left out ([\d,]+) ended programs", " ".join(result["warnings"]))
    shells_and_seq = int(left_out.replace(",", "")) + len(result["processes"]) - count
    assert 2 <= shells_and_seq <= 3


@pytest.mark.long
def test_recycled_workers_add_up_to_one_leak(build, trace, tmp_path):
    worker = f"{build('keep/server.c')} 200000 0 {tmp_path}/counts 2>/dev/null"
    record(trace, *commands(12, worker), flags=["--keep", "4MB"], status=None)
    assert disk_bytes(trace) <= 4 * MB
    result = report(trace)
    assert len(result["leaks"]) == 1 and len(growing(result, "remember")[0]["pids"]) == 12
    seep("check", trace, status=1)


@pytest.mark.long
def test_a_leak_of_few_calls_is_not_left_out(build, trace):
    script = f"{build('keep/families.c')} few-calls; {commands(1200, 'sleep 0.001')[-1]}"
    result = report(record(trace, "sh", "-c", script, flags=["--keep", "2MB"]))
    assert any("left out" in text for text in result["warnings"])
    assert live_bytes(result, domain="mmap") == 200 << 16
