"""A job with a leak that is small beside its start-up memory, and always reachable.

It needs only the last ten replies, but keeps them all.
"""

from __future__ import annotations

import argparse
import json
import time


class Reply:
    def __init__(self, number: int) -> None:
        self.body = json.dumps({"request": number, "scores": list(range(100))})


class Service:
    def __init__(self, is_fixed: bool) -> None:
        self.model = b"w" * 100_000_000
        self.recent: list[Reply] = []
        self.is_fixed = is_fixed

    def handle(self, number: int) -> None:
        self.recent.append(Reply(number))
        if self.is_fixed:
            del self.recent[:-10]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--requests", type=int, default=2000, help="each takes about a millisecond")
parser.add_argument("--fixed", action="store_true")
options = parser.parse_args()

service = Service(options.fixed)
for request in range(options.requests):
    service.handle(request)
    time.sleep(0.001)
