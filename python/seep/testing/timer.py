"""pytest-timeout's limit is meant for one run of a test. So each repeat gets all of it, and the
time that seep takes does not count."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator


class Timer:
    def __init__(self, item: Any, settings: Any) -> None:
        """`settings` are those of the timer around the whole test, or None."""
        self._item, self._settings = item, settings

    def _set(self, is_on: bool) -> None:
        hooks = self._item.config.hook
        if self._settings and is_on:
            hooks.pytest_timeout_set_timer(item=self._item, settings=self._settings)
        elif self._settings:
            hooks.pytest_timeout_cancel_timer(item=self._item)

    @contextlib.contextmanager
    def _switched(self, is_on: bool) -> Iterator[None]:
        self._set(is_on)
        try:
            yield
        finally:
            self._set(not is_on)

    def stopped(self) -> contextlib.AbstractContextManager[None]:
        return self._switched(False)

    def running(self) -> contextlib.AbstractContextManager[None]:
        return self._switched(True)
