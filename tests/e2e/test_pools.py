"""Who holds the blocks of a pool that lists them all itself."""

import pytest
from harness import record, report

STYLES = ["nodes", "shards", "table", "array"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.long(but=1)
def test_a_pools_own_list_is_no_holder(build, trace, style, level):
    (leak,) = report(record(trace, build("holders/pool_lists.cpp", level), style))["leaks"]
    assert (leak["domain"], leak["held_by"][-1]["root"]) == ("pool.device", "history")
    assert leak["bytes_per_iteration"] == pytest.approx(1 << 20, rel=0.02)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.long(but=1)
def test_blocks_that_only_the_pool_and_lost_objects_list_are_lost(build, trace, style):
    record(
        trace,
        build("holders/pool_lists.cpp", "-O0"),
        style,
        "drop",
        flags=["--holders"],
    )
    leak = report(trace)["leaks"][0]
    assert (leak["domain"], leak["held_by"]) == ("pool.device", [])
    assert leak["lost_bytes"] > 0.9 * leak["live_bytes"]
