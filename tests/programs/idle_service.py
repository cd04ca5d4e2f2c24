"""idle_service.py [grows]: `service.replies` has 30,000 Replies. `service.log` is small, and may
grow by 200 kB/s. It prints "ready", and waits for its input to end."""

import select
import sys
import time


class Reply:
    def __init__(self, number):
        self.body = f"SECRET-VALUE {number}".ljust(1000)


class Service:
    def __init__(self):
        self.replies = {f"SECRET_KEY_{number}": Reply(number) for number in range(30_000)}
        self.log = []


service = Service()
print("ready", flush=True)
start = time.monotonic()
while not select.select([0], [], [], 0.01 if sys.argv[1:] else None)[0]:
    while len(service.log) < 100 * (time.monotonic() - start):
        service.log.append(bytearray(2000))
