"""Where pytest finds the plug-in. Until a test is to be checked, nothing else is loaded."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any, Generator

import pytest

MARKERS = {
    "no_leaks": "no_leaks(max_growth=None, iterations=None): repeat the test under seep, and fail it "
    "if memory grows. max_growth is a budget such as '1KiB/iter'.",
    "may_leak": "may_leak: run the test once, and do not check it for leaks.",
}
DEFAULT_SECONDS = 20.0


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("seep", "leak checks")
    group.addoption("--seep", action="store_true", help="check every test as if marked no_leaks")
    group.addoption(
        "--seep-seconds",
        type=float,
        default=DEFAULT_SECONDS,
        metavar="SECONDS",
        help="the most time to spend on repeating one test (default: %(default)g)",
    )


def pytest_configure(config: Any) -> None:
    for line in MARKERS.values():
        config.addinivalue_line("markers", line)


def closest_wish(item: Any) -> str | None:
    """The name of the marker that is closest to a test."""
    return next((marker.name for marker in item.iter_markers() if marker.name in MARKERS), None)


# The shim is loaded as soon as it is known to be wanted. It cannot see all of a GPU's driver that
# has started before it, and a fixture may change PATH.


def load_shim() -> None:
    from seep import program, recording

    with contextlib.suppress(program.SeepError):  # each test will say why
        recording.load_shim()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    if early_config.known_args_namespace.seep:
        load_shim()


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makemodule() -> Generator[None, Any, None]:
    """A test's marks are known only once its module has run."""
    outcome = yield
    path = None if outcome.excinfo else getattr(outcome.get_result(), "path", None)
    with contextlib.suppress(OSError):
        if path and b"mark.no_leaks" in path.read_bytes():
            load_shim()


def pytest_collection_finish(session: Any) -> None:
    config = session.config
    if config.option.seep or any(item.get_closest_marker("no_leaks") for item in session.items):
        from seep.testing.protocol import LeakChecks

        load_shim()
        config.pluginmanager.register(LeakChecks(session), "seep-checks")


# Under xdist these two run in the controller, which collects nothing. They go by the reports.


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: Any) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
    if getattr(report, "seep_unchecked", None):
        return "unchecked", "u", ("UNCHECKED", {"yellow": True})
    return None


def summary(results: Counter[str]) -> str:
    checked, leaks = results["clean"] + results["leaks"], results["leaks"]
    parts = [f"{checked} test{'s' * (checked != 1)} checked"]
    if checked:
        parts.append(f"{leaks or 'none'} leak{'s' * (leaks <= 1)}")
    if results["unchecked"]:
        parts.append(f"{results['unchecked']} could not be checked")
    return f"seep: {', '.join(parts)}"


def pytest_terminal_summary(terminalreporter: Any, config: Any) -> None:
    stats = terminalreporter.stats
    if stats.get("unchecked"):
        terminalreporter.section("seep could not check these for leaks", yellow=True)
        for report in stats["unchecked"]:
            terminalreporter.line(f"{report.nodeid}: {report.seep_unchecked.splitlines()[0]}")
        terminalreporter.line("They fail the run. To leave a test out, mark it may_leak.")
    reports = [report for category in stats.values() for report in category]
    results = Counter(report.seep_result for report in reports if hasattr(report, "seep_result"))
    if results or config.option.seep:
        terminalreporter.line(summary(results))
    parents = sum(getattr(report, "seep_has_children", False) for report in reports)
    if parents:
        terminalreporter.line(
            f"seep: child processes were not checked; they ran beside {parents} of the tests"
        )
