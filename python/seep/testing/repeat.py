"""Runs a test many times, each with new fixtures, so that pytest keeps nothing of the runs."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Iterator

import pytest
from _pytest.runner import call_and_report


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
        call = pytest.CallInfo.from_call(lambda: state.teardown_exact(next_item), "teardown")
    last = pytest.TestReport.from_item_and_call(item, call)
    if first.failed and last.failed:
        last.longrepr = f"{first.longreprtext}\n\n{last.longreprtext}"
    first.sections = last.sections
    return last if last.failed else first


def names_of_doctest(item: Any) -> dict[str, Any]:
    """A doctest clears them when it has run."""
    names: dict[str, Any] = item.dtest.globs if hasattr(item, "dtest") else {}
    return names


class Repeater:
    """For a test that has run once, and has been torn down as far as its parent."""

    def __init__(self, item: Any, wide_fixtures: set[Any], first_names: dict[str, Any]) -> None:
        self.item = item
        self._wide_fixtures, self._first_names = wide_fixtures, first_names
        self.runs = 1
        self._problems: list[str] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        """A report's own outcome may have been turned round by xfail."""
        yield
        if call.excinfo is not None:
            self._problems.append(call.excinfo.exconly())

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Only subtests report by themselves."""
        if report.failed:
            self._problems.append("a subtest failed")

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        """Other plug-ins get no reports, and the test keeps what its first run printed and noted."""
        item, manager = self.item, self.item.config.pluginmanager
        everyone, hook = manager.get_plugins(), manager.hook.pytest_runtest_logreport
        notes = item._report_sections, item.user_properties
        manager.register(self)
        manager.hook.pytest_runtest_logreport = manager.subset_hook_caller(hook.name, everyone)
        item._report_sections, item.user_properties = [], []
        try:
            yield
        finally:
            item._report_sections, item.user_properties = notes
            manager.hook.pytest_runtest_logreport = hook
            manager.unregister(self)

    def _drop_spent_finalizers(self) -> None:
        """A wider fixture lists the finalizer of each narrower one that has ever used it."""
        for fixture in self._wide_fixtures:
            finalizers = getattr(fixture, "_finalizers", None)
            if isinstance(finalizers, list):
                finalizers[:] = filter(is_pending, finalizers)

    def __call__(self) -> None:
        item = self.item
        self.runs += 1
        forget_instance(item)
        names_of_doctest(item).update(self._first_names)
        with warnings.catch_warnings(record=True):
            begin(item)
            end(item, item.parent)
        item._report_sections.clear()
        item.user_properties.clear()
        self._drop_spent_finalizers()
        if self._problems:
            problem = self._problems[0].splitlines()[0]
            raise RepeatFailed(f"it fails when it is repeated, in run {self.runs}: {problem}")


def is_pending(finalizer: Any) -> bool:
    fixture = getattr(getattr(finalizer, "func", None), "__self__", None)
    return getattr(fixture, "cached_result", True) is not None
