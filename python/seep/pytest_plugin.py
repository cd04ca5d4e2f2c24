"""Where pytest finds the plug-in. Until a test is to be checked, nothing else is loaded."""

from __future__ import annotations

from typing import Any

import pytest

MARKER = (
    "no_leaks(max_growth=None, iterations=None): repeat the test under seep, and fail it if memory "
    "grows. max_growth is a budget such as '1KiB/iter'."
)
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
    config.addinivalue_line("markers", MARKER)


def pytest_collection_finish(session: Any) -> None:
    config = session.config
    if config.option.seep or any(item.get_closest_marker("no_leaks") for item in session.items):
        from seep.testing.protocol import LeakChecks

        config.pluginmanager.register(LeakChecks(config), "seep-checks")


# Under xdist these two run in the controller, which collects nothing. They go by the reports.


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: Any) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
    if report.passed and getattr(report, "seep_unchecked", None):
        return "unchecked", "u", ("UNCHECKED", {"yellow": True})
    return None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = terminalreporter.stats.get("unchecked", [])
    if reports:
        terminalreporter.section("passed, but seep could not check them for leaks", yellow=True)
    for report in reports:
        terminalreporter.line(f"{report.nodeid}: {report.seep_unchecked.splitlines()[0]}")
