"""Traces of each format version, as they were recorded. Never record them again: add a version."""

import tarfile

import pytest
from harness import ROOT, functions, growing, live_bytes, report, seep, sites


def unpack(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp(version)
    with tarfile.open(ROOT / f"tests/fixtures/{version}/traces.tar.xz") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def version_1(tmp_path_factory):
    return unpack("v1", tmp_path_factory)


@pytest.fixture(scope="module")
def version_2(tmp_path_factory):
    return unpack("v2", tmp_path_factory)


@pytest.fixture(scope="module")
def checkpoint_1(tmp_path_factory):
    return unpack("checkpoint-1", tmp_path_factory)


def test_version_1_with_holders(version_1):
    """`shapes 200 marks`. The program itself is not kept, so its frames have no names."""
    result = report(version_1 / "native", "--top", "0")
    assert not [warning for warning in result["warnings"] if "damaged" in warning]
    (process,) = result["processes"]
    assert (process["ended"], process["lost_events"], result["iterations"]) == ("exit", 0, 200)
    assert process["peak_bytes"] == {"heap": 250_415_682}
    assert sum(site["allocations"] for site in sites(result)) == 43_459
    assert live_bytes(result) == process["lost_bytes"] == 200 * 64
    found = growing(result)
    rates = [finding["bytes_per_iteration"] for finding in found]
    assert rates == pytest.approx([4096, 2000, 1000, 512, 64], rel=0.1)
    roots = [finding["held_by"][-1]["root"] for finding in found[:4]]
    assert roots == ["reachable", "under_noise", "bursts", "vector"]


def test_version_1_sampled_and_killed(version_1):
    """job.py, which is in the archive: Python frames, a pool, children and a mark from outside."""
    result = report(version_1 / "python", "--top", "0")
    assert [each["ended"] for each in result["processes"]] == ["signal", "signal", "exec", "exit"]
    assert result["iterations"] == 41
    assert result["processes"][0]["sampled"]
    assert result["processes"][0]["peak_bytes"]["heap"] == 1_179_327
    assert live_bytes(result, "map_pages", "mmap") == 40 * 8192
    (pool,) = sites(result, domain="pool.rows")
    assert pool["live_bytes"] == 40 * 300
    assert pool["stack"][functions(pool).index("fill_pool")]["line"] == 21


def test_version_2_samples_and_baseline(version_2):
    """`bypass arena leaky marks`."""
    trace = version_2 / "unexplained"
    found = report(trace)["unexplained"]
    assert found["bytes_per_iteration"] == pytest.approx(1 << 16, rel=0.02)
    assert found["mappings"][0]["name"] == "anonymous memory"
    seep("check", trace, status=2)
    seep("check", "--baseline", ROOT / "tests/fixtures/v2/baseline", trace)


def test_version_2_os_domains(version_2):
    """kernel_objects, keeping shared memory, threads, and a descriptor."""
    result = report(version_2 / "kernel")
    assert live_bytes(result, domain="os.shared") == 20 * (3 << 16)
    assert {"os.shared", "os.thread", "os.descriptor"} <= {
        each["domain"] for each in growing(result)
    }


def test_version_2_holders_without_symbols(version_2):
    """`holders 40`, stripped."""
    root = report(version_2 / "stripped")["findings"][0]["held_by"][-1]
    assert root["root"] == "static data" and int(root["offset"], 16) > 0


def calls_and_live_bytes(result):
    return sorted((site["allocations"], site["live_bytes"]) for site in sites(result))


def test_checkpoint_1_of_an_ended_process(checkpoint_1):
    """`server 600000 200000 counts`, with nothing left but its checkpoint."""
    result = report(checkpoint_1 / "kept")
    assert result["gaps"] == []
    assert calls_and_live_bytes(result)[2:] == [(4000, 800_000), (600_000, 0), (600_000, 1_434_702)]
    assert result["processes"][0]["peak_bytes"] == {"heap": 2_316_330}
    assert result["leaks"][0]["held_by"][-1]["root"] == "history"


def test_checkpoint_1_with_a_tail(checkpoint_1):
    """tail.c, which is in the archive. It frees blocks that only the checkpoint has."""
    result = report(checkpoint_1 / "midway")
    assert result["gaps"] == []
    assert calls_and_live_bytes(result) == [(300, 300_000), (300, 299 * 4096), (150_000, 400 * 100)]


def test_pack_1(checkpoint_1):
    """A shell that ran /bin/true 260 times."""
    result = report(checkpoint_1 / "packed")
    assert result["gaps"] == []
    assert [each["command"] for each in result["processes"]].count(["/bin/true"]) == 260


def test_version_2_shows_no_secret(tmp_path):
    """`/bin/true --password=hunter2`, which that version stored as it was."""
    with tarfile.open(ROOT / "tests/fixtures/v2/secret.tar.xz") as archive:
        archive.extractall(tmp_path)
    assert b"hunter2" in next(tmp_path.glob("*.seep")).read_bytes()
    result = report(tmp_path)
    assert result["processes"][0]["command"] == ["/bin/true", "--password=***"]
    assert result["gaps"] == []


def test_version_3_with_marks_from_outside(tmp_path_factory):
    """A shell that ran `steps [ late ] loop=4000 loop=4000`, and marked it twice."""
    trace = unpack("v3", tmp_path_factory)
    result = report(trace)
    assert (result["gaps"], result["iterations"]) == ([], 2)
    assert {2000, 200 * 4000} <= {site["live_bytes"] for site in sites(result)}
    (worker,) = (each for each in result["processes"] if live_bytes({"processes": [each]}) == 2000)
    for file in trace.glob(f"*-{worker['pid']}-*"):
        file.unlink()
    assert "1 program" in report(trace)["gaps"][0]


def test_holders_version_3(tmp_path_factory):
    """`keeper global 0.3 hidden` and `keeper global 0.5 locked`."""
    folder = unpack("holders-3", tmp_path_factory)
    assert "could not read 4.10 kB" in report(folder / "unread")["leaks"][0]["hint"]
    leak = report(folder / "running")["leaks"][0]
    assert leak["held_by"][-1]["root"] == "replies" and "less sure" in leak["hint"]


def test_names_1_with_samples_2_and_checkpoint_2(tmp_path_factory):
    """`chains`, which has since been deleted; `fragments holes`; and `server 600000 200000 counts`."""
    folder = unpack("names-1", tmp_path_factory)
    leak = report(folder / "deleted")["leaks"][0]
    assert (leak["at"]["function"], leak["at"]["line"]) == ("append", 14)
    assert leak["held_by"][-1]["root"] == "oldest"
    leak = report(folder / "holes")["leaks"][0]
    assert (leak["domain"], leak["held_by"][-1]["root"]) == ("fragments", "messages")
    result = report(folder / "kept")
    assert (4000, 800_000) in calls_and_live_bytes(result) and result["gaps"] == []
    assert max(site["short_lived"] for site in sites(result)) > 500_000
