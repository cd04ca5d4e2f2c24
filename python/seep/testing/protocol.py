"""Takes over the tests that are to be checked, and reports each of them once."""

from __future__ import annotations

import contextlib
import re
import shutil
import tempfile
from typing import Any, Iterator

import pytest

from seep.program import SeepError, find_program
from seep.recording import seconds_now
from seep.testing import check, repeat
from seep.testing.check import CLEAN, LEAKS, LEAST_ITERATIONS, UNKNOWN, Verdict, Wish

RUNNERS = ("_pytest", "pluggy", "xdist", "execnet", "seep")


def marker_arguments(max_growth: Any = None, iterations: Any = None) -> tuple[list[str], Any]:
    if iterations is not None and (type(iterations) is not int or iterations < LEAST_ITERATIONS):
        raise TypeError(f"iterations must be a whole number from {LEAST_ITERATIONS} up")
    budgets = max_growth if isinstance(max_growth, (list, tuple)) else [max_growth]
    return [str(budget) for budget in budgets if budget is not None], iterations


class LeakChecks:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._folder = tempfile.mkdtemp(prefix="seep-")
        with contextlib.suppress(SeepError):  # before a fixture can change PATH
            find_program()
        self._has_raised = False
        self._call_seconds = 0.0
        self._wide_fixtures: set[Any] = set()
        # Other packages that have a plug-in may be the very code under test.
        plugins = [getattr(each, "__name__", "") for each in config.pluginmanager.get_plugins()]
        tops = {name.partition(".")[0] for name in plugins if name.startswith("pytest_")}
        self._harness = [*RUNNERS, *sorted(tops)]

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        yield
        self._has_raised |= call.excinfo is not None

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
        repeater = repeat.Repeater(item, self._wide_fixtures, first_names)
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

    def _run(self, item: Any, next_item: Any, is_marked: bool) -> None:
        """Each report goes out before the next step, as one may end the session."""
        log = item.ihook.pytest_runtest_logreport
        first_names = repeat.names_of_doctest(item).copy()
        self._has_raised = False
        reports = repeat.begin(item)
        teardown = None
        if not self._has_raised:
            try:
                wish = self._wish_for(item)
                verdict = check.too_slow(self._call_seconds, wish)
            except SeepError as error:
                verdict = Verdict(UNKNOWN, str(error))
            if not verdict:
                teardown = repeat.end(item, item.parent)
                verdict = (
                    Verdict(UNKNOWN, "its teardown fails")
                    if teardown.failed
                    else self._repeat(item, wish, first_names)
                )
            reports[1] = report_on(item, reports[1], verdict, is_marked)
        for report in reports:
            log(report=report)
        if item.session.shouldfail or item.session.shouldstop:
            next_item = None
        log(
            report=repeat.close(item, next_item, teardown)
            if teardown
            else repeat.end(item, next_item)
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool | None:
        is_marked = item.get_closest_marker("no_leaks") is not None
        options = self._config.option
        if not (is_marked or options.seep) or options.setuponly:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._run(item, nextitem, is_marked)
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


def report_on(item: Any, first: Any, verdict: Verdict, is_marked: bool) -> Any:
    """A test that asks for the check fails without it. Under --seep, another is only listed."""
    if verdict.status == CLEAN or (first.failed and verdict.status != LEAKS):
        return first
    if verdict.status != LEAKS and not is_marked:
        first.seep_unchecked = verdict.text
        return first
    heading = "the test leaks\n\n" if verdict.status == LEAKS else "not checked for leaks: "
    text = f"seep: {heading}{verdict.text}{fixture_hint(item, verdict.text)}"
    call = pytest.CallInfo.from_call(lambda: pytest.fail(text, pytrace=False), "call")
    report = item.ihook.pytest_runtest_makereport(item=item, call=call)
    report.duration = first.duration
    return report
