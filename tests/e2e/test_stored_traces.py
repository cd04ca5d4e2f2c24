"""Traces of each format version, as they were recorded. Never record them again: add a version."""

import tarfile

import pytest
from harness import ROOT, functions, growing, live_bytes, report, sites


@pytest.fixture(scope="module")
def version_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1")
    with tarfile.open(ROOT / "tests/fixtures/v1/traces.tar.xz") as archive:
        archive.extractall(folder)
    return folder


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
