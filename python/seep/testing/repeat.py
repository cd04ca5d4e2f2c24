"""Runs a test many times, each with new fixtures, so that pytest keeps nothing of the runs."""

from __future__ import annotations

import contextlib
import sys
import warnings
from typing import Any, Generator, Iterator

import pytest
from _pytest.runner import call_and_report

from seep.testing.reports import diverted
from seep.testing.timer import Timer

# A flaky test that fails so often in a row is taken to fail for good. At even odds, that is one
# chance in a million.
MOST_FAILURES = 20


class RepeatFailed(Exception):
    pass


def forget_instance(item: Any) -> None:
    """A method gets a new instance of its class, as each test does."""
    if getattr(vars(item).get("_obj"), "__self__", None) is not None and item.cls:
        vars(item).update(_obj=None)
        vars(item).pop("_instance", None)


def begin(item: Any) -> list[Any]:
    """The set-up and the call. Returns their reports."""
    if hasattr(item, "_request") and not item._request:
        item._initrequest()
    reports = [call_and_report(item, "setup", log=False)]
    if reports[0].passed:
        reports.append(call_and_report(item, "call", log=False))
    return reports


def end(item: Any, next_item: Any) -> Any:
    """Tears down what `next_item` does not need. Returns the report."""
    report = call_and_report(item, "teardown", log=False, nextitem=next_item)
    if hasattr(item, "_request"):
        item._request, item.funcargs = False, None
    return report


def close(item: Any, next_item: Any, first: Any) -> Any:
    """Tears down the wider fixtures, which the repeats have shared. Returns the report of the whole
    teardown, of which `first` was a part."""
    state = item.session._setupstate
    capture = item.config.pluginmanager.get_plugin("capturemanager")
    with capture.item_capture("teardown", item) if capture else contextlib.nullcontext():
        call = pytest.CallInfo.from_call(
            lambda: state.teardown_exact(next_item),
            "teardown",
            reraise=(pytest.exit.Exception, KeyboardInterrupt),
        )
    last = pytest.TestReport.from_item_and_call(item, call)
    if not first:  # another plug-in ran the test in a process that died
        return last
    if first.failed and last.failed:
        last.longrepr = f"{first.longreprtext}\n\n{last.longreprtext}"
    first.sections = last.sections
    return last if last.failed else first


def names_of_doctest(item: Any) -> dict[str, Any]:
    """A doctest clears them when it has run."""
    names: dict[str, Any] = item.dtest.globs if hasattr(item, "dtest") else {}
    return names


@contextlib.contextmanager
def replaced(item: Any, **values: Any) -> Iterator[None]:
    """Those of the attributes that the item has."""
    usual = {name: getattr(item, name) for name in values if hasattr(item, name)}
    vars(item).update({name: values[name] for name in usual})
    try:
        yield
    finally:
        vars(item).update(usual)


def is_flaky(item: Any) -> bool:
    """pytest-rerunfailures counts the runs of each test that it may rerun."""
    return hasattr(item, "execution_count") or item.get_closest_marker("flaky") is not None


class Repeater:
    """For a test that has run once, and has been torn down as far as its parent."""

    def __init__(
        self, item: Any, wide_fixtures: set[Any], first_names: dict[str, Any], timer: Timer
    ) -> None:
        self.item = item
        self._wide_fixtures, self._first_names, self._timer = wide_fixtures, first_names, timer
        self.runs = 1
        self._errors: list[tuple[Any, str]] = []  # of this run, each with its report
        self._has_failed_subtest = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        """A report's own outcome may have been turned round by xfail."""
        outcome = yield
        if call.excinfo is not None:
            self._errors.append((outcome.get_result(), call.excinfo.exconly()))

    def _hear_subtest(self, report: Any) -> None:
        self._has_failed_subtest |= report.failed

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        """Other plug-ins get no reports, and the test keeps what its first run printed and noted.
        pytest-rerunfailures is to see no rerun coming, or it would put the wider fixtures aside."""
        item, manager = self.item, self.item.config.pluginmanager
        notes = replaced(item, _report_sections=[], user_properties=[], execution_count=sys.maxsize)
        manager.register(self)
        try:
            with notes, diverted(item.config, self._hear_subtest), self._timer.stopped():
                yield
        finally:
            manager.unregister(self)

    def _drop_spent_finalizers(self) -> None:
        """A wider fixture lists the finalizer of each narrower one that has ever used it."""
        for fixture in self._wide_fixtures:
            finalizers = getattr(fixture, "_finalizers", None)
            if isinstance(finalizers, list):
                finalizers[:] = filter(is_pending, finalizers)

    def _run(self) -> str | None:
        """Returns what went wrong."""
        item = self.item
        self.runs += 1
        self._has_failed_subtest = False
        forget_instance(item)
        names_of_doctest(item).update(self._first_names)
        with warnings.catch_warnings(record=True), self._timer.running():
            reports = [*begin(item), end(item, item.parent)]
        item._report_sections.clear()
        item.user_properties.clear()
        self._drop_spent_finalizers()
        errors, self._errors = self._errors, []
        own = (text.splitlines()[0] for report, text in errors if report in reports)
        return next(own, "a subtest failed" if self._has_failed_subtest else None)

    def __call__(self) -> None:
        for _ in range(MOST_FAILURES if is_flaky(self.item) else 1):
            problem = self._run()
            if not problem:
                return
        raise RepeatFailed(f"it fails when it is repeated, in run {self.runs}: {problem}")


def is_pending(finalizer: Any) -> bool:
    fixture = getattr(getattr(finalizer, "func", None), "__self__", None)
    return getattr(fixture, "cached_result", True) is not None
