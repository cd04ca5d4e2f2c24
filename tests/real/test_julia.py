"""Plain runs of conda-forge's Julia: its lines, its types and its variables."""

import os
from pathlib import Path

import pytest
from harness import BUILD, execute, line_of, record, report, seep
from manual import pages_for, run_page, with_examples
from servers import conda

SCRIPT = Path(__file__).with_name("held.jl")
PATHS = {
    "global": ["Array{Float64}", "Array{Entry}", "Main.entries"],
    "constant": ["Dict", "Main.BY_NUMBER"],
    "local": ["a local variable of running Julia code"],
}


def release(version):
    return conda(f"julia-{version}", f"julia={version}") / "bin/julia", "--startup-file=no"


@pytest.fixture(scope="module", params=["1.10", "1.12"])
def julia(request):
    return release(request.param)


@pytest.mark.parametrize("mode", PATHS)
def test_the_line_the_rate_and_the_holder(julia, tmp_path, mode):
    result = report(record(tmp_path, *julia, SCRIPT, mode))
    leak = result["leaks"][0]
    assert (leak["at"]["function"], leak["at"]["line"]) == ("make", line_of(SCRIPT, "# allocates"))
    assert leak["bytes_per_iteration"] == pytest.approx(160_000, rel=0.1)
    path = [hop.get("root") or hop.get("type") for hop in leak["held_by"]]
    assert path[-len(PATHS[mode]) :] == PATHS[mode]
    assert not result["unexplained"]["bytes_per_second"]


def test_a_copy_of_the_trace_keeps_its_lines(julia, tmp_path):
    record(tmp_path / "first", *julia, SCRIPT, "global")
    execute("cp", "-r", tmp_path / "first", tmp_path / "copy")
    assert "at held.jl" in seep("report", tmp_path / "copy").stdout


def test_an_unknown_release_says_so(tmp_path):
    leak = report(record(tmp_path, *release("1.9"), SCRIPT, "global"))["leaks"][0]
    assert leak["verdict"] == "growing" and "does not know this release" in leak["hint"]


@pytest.mark.parametrize("page", pages_for("test-julia"), ids=lambda page: page.name)
def test_the_manual(page, tmp_path):
    path = f"{release('1.12')[0].parent}:{BUILD}:{os.environ['PATH']}"
    run_page(page, with_examples(tmp_path), "test-julia", {"PATH": path})
