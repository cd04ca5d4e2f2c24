"""Takes over the tests that are to be checked, and reports each of them once."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from typing import Any, Iterator

import pytest

from seep.program import SeepError
from seep.pytest_plugin import closest_wish
from seep.recording import seconds_now
from seep.testing import check, repeat
from seep.testing.check import CLEAN, LEAKS, LEAST_ITERATIONS, UNKNOWN, Verdict, Wish
from seep.testing.reports import FirstRun, is_of_subtest
from seep.testing.timer import Timer

RUNNERS = ("_pytest", "pluggy", "xdist", "execnet", "seep")
NOT_CHECKED = "not checked for leaks: "


def marker_arguments(max_growth: Any = None, iterations: Any = None) -> tuple[list[str], Any]:
    if iterations is not None and (type(iterations) is not int or iterations < LEAST_ITERATIONS):
        raise TypeError(f"iterations must be a whole number from {LEAST_ITERATIONS} up")
    budgets = max_growth if isinstance(max_growth, (list, tuple)) else [max_growth]
    return [str(budget) for budget in budgets if budget is not None], iterations


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class LeakChecks:
    def __init__(self, session: Any) -> None:
        self._config = config = session.config
        self._wanted = {item.nodeid for item in session.items if self._is_wanted(item)}
        self._folder = tempfile.mkdtemp(prefix="seep-")
        self._timeout: Any = None
        self._call_seconds = 0.0
        self._wide_fixtures: set[Any] = set()
        # Other packages that have a plug-in may be the very code under test.
        plugins = [getattr(each, "__name__", "") for each in config.pluginmanager.get_plugins()]
        tops = {name.partition(".")[0] for name in plugins if name.startswith("pytest_")}
        self._harness = [*RUNNERS, *sorted(tops)]

    def _is_wanted(self, item: Any) -> bool:
        wish = closest_wish(item)
        return wish == "no_leaks" if wish else bool(self._config.option.seep)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        is_pass = report.when == "call" and report.passed and not is_of_subtest(report)
        if is_pass and report.nodeid in self._wanted and not hasattr(report, "seep_result"):
            fail_as_unchecked(report, "another plug-in ran it, and left no way to repeat it")

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self, settings: Any) -> None:
        if not settings.func_only:
            self._timeout = settings

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self._timeout = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        """The first set-up says nothing of a repeat's, as it makes the wider fixtures too."""
        start = seconds_now()
        yield
        self._call_seconds = seconds_now() - start

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._wide_fixtures.add(fixturedef)

    def _wish_for(self, item: Any) -> Wish:
        marker = item.get_closest_marker("no_leaks") or pytest.mark.no_leaks.mark
        try:
            budgets, iterations = marker_arguments(*marker.args, **marker.kwargs)
        except TypeError as error:
            raise SeepError(str(error).replace("marker_arguments", "no_leaks")) from None
        return Wish(budgets, iterations, self._config.option.seep_seconds, self._harness)

    def _repeat(self, item: Any, wish: Wish, first_names: dict[str, Any]) -> Verdict:
        repeater = repeat.Repeater(
            item, self._wide_fixtures, first_names, Timer(item, self._timeout)
        )
        with repeater.unseen():
            try:
                return check.check(repeater, wish, self._folder)
            except (SeepError, repeat.RepeatFailed) as error:
                return Verdict(UNKNOWN, str(error))
            except pytest.exit.Exception:
                raise
            except (
                Exception
            ) as error:  # a newer pytest, or a fixture that has patched what seep uses
                return Verdict(UNKNOWN, f"it could not be repeated: {error!r}")

    def _check(self, item: Any, first: FirstRun, first_names: dict[str, Any]) -> Verdict:
        if first.has_failed_subtest:
            return Verdict(UNKNOWN, "a subtest fails")
        if not first.teardown or first.teardown.failed:
            return Verdict(UNKNOWN, "its teardown fails")
        try:
            wish = self._wish_for(item)
        except SeepError as error:
            return Verdict(UNKNOWN, str(error))
        return check.too_slow(self._call_seconds, wish) or self._repeat(item, wish, first_names)

    def _run(self, item: Any, next_item: Any, is_marked: bool) -> None:
        """Each report goes out before the next step, as one may end the session."""
        log = item.ihook.pytest_runtest_logreport
        first_names = repeat.names_of_doctest(item).copy()
        first = FirstRun(item)
        first.run(item, self)
        if first.call:
            verdict = self._check(item, first, first_names)
            report = report_on(item, first.call, verdict, is_marked)
            report.seep_has_children = verdict.status == CLEAN and has_children()
            log(report=report)
        if item.session.shouldfail or item.session.shouldstop:
            next_item = None
        log(report=repeat.close(item, next_item, first.teardown))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool | None:
        if not self._is_wanted(item) or self._config.option.setuponly:
            return None
        self._run(item, nextitem, is_marked=bool(closest_wish(item)))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True


def fixture_hint(item: Any, text: str) -> str:
    """A path through pytest's own tables says little, but nearly always ends at a fixture."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    wide = [
        name
        for name, found in definitions.items()
        if found[-1].scope != "function"
        and not found[-1].func.__module__.lstrip("_").startswith("pytest")
    ]
    if not wide or not re.search(r"<- (_pytest\.|\w*Fixture)", text):
        return ""
    return f"\npytest holds it. These fixtures outlive the test: {', '.join(wide)}."


def fail_as_unchecked(report: Any, why: str) -> None:
    """Such a failure is counted and listed apart from the others."""
    report.outcome, report.longrepr = "failed", f"seep: {NOT_CHECKED}{why}"
    report.seep_result, report.seep_unchecked = "unchecked", why
    vars(report).pop("wasxfail", None)


def report_on(item: Any, first: Any, verdict: Verdict, is_marked: bool) -> Any:
    """No test passes unless it is clean."""
    report = first
    if verdict.status == LEAKS or (verdict.status == UNKNOWN and is_marked and first.passed):
        heading = "the test leaks\n\n" if verdict.status == LEAKS else NOT_CHECKED
        text = f"seep: {heading}{verdict.text}{fixture_hint(item, verdict.text)}"
        call = pytest.CallInfo.from_call(lambda: pytest.fail(text, pytrace=False), "call")
        report = item.ihook.pytest_runtest_makereport(item=item, call=call)
        report.duration = first.duration
    elif verdict.status == UNKNOWN and first.passed:
        fail_as_unchecked(report, verdict.text)
    report.seep_result = {CLEAN: "clean", LEAKS: "leaks", UNKNOWN: "unchecked"}[verdict.status]
    return report
