"""copies.py MODE: two forked workers go through data that they inherited.

reads     they read `rows`, and never `others`
collects  they read nothing, but run the collector over more and more of it
parent    they read nothing, while their parent reads `rows`
clone     the same, and halfway a copy of the parent appears, as a snapshot's clone does
orphans   they read nothing, and their parent exits
buffer    they read one bytes object

Each prints the bytes that it has made private.
"""

import gc
import os
import sys
import time

COUNT, STEPS = 240_000, 600
mode = sys.argv[1]


def private_bytes():
    with open("/proc/self/smaps_rollup") as file:
        return next(int(line.split()[1]) * 1024 for line in file if "Private_Dirty" in line)


def read_part(step):
    part = slice(step * COUNT // STEPS, (step + 1) * COUNT // STEPS)
    return sum(len(row) for row in rows[part]) if mode != "buffer" else len(packed[part])


def work():
    before = private_bytes()
    for step in range(STEPS):
        if mode in ("reads", "buffer"):
            read_part(step)
        if mode == "collects" and step == STEPS // 4:
            gc.collect()
        sum(len(str(number)) for number in range(200))
        time.sleep(0.004)
    os.write(1, b"%d\n" % (private_bytes() - before))  # whole, beside the other worker


others = [[number] * 8 for number in range(COUNT)]
rows = [f"row {number}".ljust(150) for number in range(COUNT)]  # the rows
packed = bytes(COUNT)
children = []
for _ in range(2):
    children.append(os.fork())
    if not children[-1]:
        work()
        os._exit(0)
for step in range(STEPS if mode in ("parent", "clone") else 0):
    if mode == "clone" and step == STEPS // 2:
        if not os.fork():
            time.sleep(0 if os.fork() else 1.5)
            os._exit(0)
        os.wait()
    read_part(step)
    time.sleep(0.004)
if mode == "orphans":
    time.sleep(1)
    os._exit(0)
for child in children:
    os.waitpid(child, 0)
