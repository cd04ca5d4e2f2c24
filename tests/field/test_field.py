"""A plain run of each leak in cases.toml, and of its fix. `make test-field` runs these."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))
from attach_harness import attach, needs_ptrace, ready  # noqa: E402
from field_cases import CASES, command_of, record_case  # noqa: E402
from harness import report, seep  # noqa: E402

FIRST_SCREEN = 30  # lines


@pytest.mark.parametrize("name", CASES)
def test_the_first_screen_has_the_rate_the_line_and_the_cause(tmp_path, name):
    case, trace = CASES[name], record_case(tmp_path / "trace", name, "leaky")
    leak = report(trace, timeout=900)["leaks"][0]
    assert leak["verdict"] == "growing"
    assert leak["live_bytes"] >= 0.8 * case["bytes"] * case["iterations"]
    assert leak["bytes_per_iteration"] == pytest.approx(case["bytes"], rel=0.25)
    source = Path(leak["at"]["file"]).read_text().splitlines()[leak["at"]["line"] - 1]
    assert not case["lines"] or any(part in source for part in case["lines"]), source
    screen = seep("report", trace, timeout=900).stdout.splitlines()[:FIRST_SCREEN]
    diagnosis = "\n".join(line for line in screen if not line.startswith("  at "))
    assert all(re.search(pattern, diagnosis) for pattern in case["says"]), diagnosis
    seep("check", trace, status=1, timeout=900)


@pytest.mark.parametrize("name", CASES)
def test_the_fix_passes(tmp_path, name):
    seep("check", record_case(tmp_path / "trace", name, "fixed"), timeout=900)


@needs_ptrace
@pytest.mark.parametrize("name", CASES)
def test_attaching_in_mid_run_gives_the_same_line_and_holder(tmp_path, name):
    def answer(trace):
        leak = report(trace, timeout=900)["leaks"][0]
        cause = leak.get("cause", {}).get("kind")
        return leak["verdict"], leak["at"]["file"], leak["at"]["line"], leak.get("path"), cause

    command, env = command_of(name, "leaky")
    paced = [*command[:-2], HERE / "paced.py", 10, *command[-2:], CASES[name]["iterations"]]
    with ready(*paced, env=env) as process:
        time.sleep(2)
        attach(tmp_path / "attach", process.pid, "6s", timeout=900)
    assert answer(tmp_path / "attach") == answer(record_case(tmp_path / "run", name, "leaky"))


def container_of(path):
    """Its first three names. Two paths to one leak may end at different depths."""
    return re.findall(r"[\w<>]+", path)[:3]


@needs_ptrace
@pytest.mark.parametrize("name", CASES)
def test_inspecting_twice_names_the_container_or_the_lost_type(tmp_path, name):
    """As a recorded run of the same case does."""
    leak = report(record_case(tmp_path / "run", name, "leaky"), timeout=900)["leaks"][0]
    command, env = command_of(name, "leaky")
    paced = [*command[:-2], HERE / "paced.py", 20, *command[-2:], CASES[name]["iterations"]]
    with ready(*paced, env=env) as process:
        time.sleep(2)
        done = seep("inspect", "--json", "--again", "8s", process.pid)
    first = json.loads(done.stdout)["holders"][0]
    if leak.get("path"):
        assert container_of(first["path"]) == container_of(leak["path"]), first
    else:
        assert first["path"] == "(lost)", first
        types = [each["name"] for each in leak["types"]]
        assert not types or first["types"][0]["name"] in types, first
