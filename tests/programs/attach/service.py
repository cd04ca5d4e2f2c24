"""A threaded service that answers each line of its input. Its workers leak into an old list."""

import queue
import sys
import threading
import time


class Audit:
    def __init__(self):
        self.entries = []


audit = Audit()
jobs = queue.Queue(100)
handled = 0


def handle(number):
    global handled
    scratch = [str(part) for part in range(20)]
    audit.entries.append({"job": number, "text": "-".join(scratch)})  # leaks
    handled += 1


def work():
    while True:
        handle(jobs.get())


def feed():
    for number in range(1 << 60):
        jobs.put(number)
        time.sleep(0.0005)


for target in (work, work, work, feed):
    threading.Thread(target=target, daemon=True).start()
for _ in sys.stdin:
    print(handled, flush=True)
