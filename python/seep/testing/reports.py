"""Comes between a test and the plug-ins that hear of its results."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import pluggy
import pytest


class Listener:
    def __init__(self, hear: Callable[[Any], None]) -> None:
        self._hear = hear

    @pytest.hookspec
    @pytest.hookimpl
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._hear(report)

    @pytest.hookspec
    @pytest.hookimpl
    def pytest_runtest_logfinish(self, nodeid: str, location: Any) -> None:
        """The test is not finished until it has been checked."""


@contextlib.contextmanager
def diverted(config: Any, hear: Callable[[Any], None]) -> Iterator[None]:
    """Meanwhile, reports go to `hear` alone."""
    private = pluggy.PluginManager("pytest")
    private.add_hookspecs(Listener(hear))  # type: ignore[arg-type]
    private.register(Listener(hear))
    usual = {name: getattr(config.hook, name) for name in vars(private.hook)}

    def install(callers: dict[str, Any]) -> None:
        for hooks in config.hook, config.pluginmanager.hook:  # the first may be a cache
            vars(hooks).update(callers)

    install(vars(private.hook))
    try:
        yield
    finally:
        install(usual)


def is_of_subtest(report: Any) -> bool:
    return hasattr(report, "context")


def has_returned(call: Any) -> bool:
    """Whether the test ran to its end, which a strict xfail reports as a failure."""
    return bool(call.passed or call.longreprtext.startswith("[XPASS(strict)]"))


class FirstRun:
    """Runs a test as pytest and its other plug-ins would, with any reruns, but leaves the wider
    fixtures set up. It holds back the two reports that the check can still change."""

    def __init__(self, item: Any) -> None:
        self.call: Any = None  # only if the test ran to its end
        self.teardown: Any = None
        self.has_failed_subtest = False
        self._log = item.ihook.pytest_runtest_logreport

    def run(self, item: Any, own_plugin: object) -> None:
        manager = item.config.pluginmanager
        hook = manager.hook.pytest_runtest_protocol
        # These are around this call already.
        wrappers = [
            each.plugin
            for each in hook.get_hookimpls()
            if each.hookwrapper or getattr(each, "wrapper", False)
        ]
        protocol = manager.subset_hook_caller(hook.name, [own_plugin, *wrappers])
        with diverted(item.config, self._hear):
            protocol(item=item, nextitem=item.parent)

    def _hear(self, report: Any) -> None:
        if self.teardown:  # so this is a rerun
            self._release()
        if is_of_subtest(report):
            self.has_failed_subtest |= report.failed
            self._log(report=report)
        elif report.when == "teardown":
            self.teardown = report
        elif report.when == "call" and has_returned(report):
            self.call = report
        else:
            self._log(report=report)

    def _release(self) -> None:
        if self.call:
            self.call.seep_result = "rerun"
            self._log(report=self.call)
        self._log(report=self.teardown)
        self.call = self.teardown = None
        self.has_failed_subtest = False
