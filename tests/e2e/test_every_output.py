"""Every output, under the sanitizers, on traces whose stacks are as deep as real ones."""

import pytest
from harness import record, seep

WAYS = [
    "report",
    "report --top 0 --all-frames",
    "report --json",
    "report --html -",
    "report --html - --all-frames",
    "check --max-peak 1 --max-growth 1/s --max-lost 0 --junit -",
    "export --format massif",
    "export --format folded --at peak",
    "watch",
]


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def deep(request, build, tmp_path_factory):
    program = build("containers.cpp", "-std=c++17", request.param)
    return record(tmp_path_factory.mktemp("deep"), program, flags=["--holders"])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.long(but=6)
def test_deep_stacks_and_their_holders_are_shown(deep, way):
    shown = seep(*way.split(), deep, status=1 if way.startswith("check") else 0).stdout
    assert "take_order" in shown
    assert way.startswith("export") or "orders" in shown
