"""Lines that make very many small objects. Usage: hot_lines.py SHAPE COUNT"""

import collections
import ctypes
import os
import sys
import threading

kept = []


def name_of(number):
    return f"request {number:>{8 + number % 64}}"  # the hot line


def healthy(count):
    for number in range(count):
        name_of(number)


def rare(count):
    for number in range(count):
        name = name_of(number)
        if number % 4000 == 1234:
            kept.append(name)


def late(count):
    for number in range(count):
        name = name_of(number)
        if number > 0.7 * count and number % 100 == 0:
            kept.append(name)


def unlisted(count):
    """No list grows with this leak, to give it away."""
    global kept
    kept = [None] * (count // 4000 + 1)
    for number in range(count):
        name = name_of(number)
        if number % 4000 == 1234:
            kept[number // 4000] = name


def beside_ring(count):
    """The same line feeds a table that is always full."""
    global kept
    ring, kept = [None] * 1000, [None] * (count // 4000 + 1)
    for number in range(count):
        name = name_of(number)
        if number % 100 == 0:
            ring[number // 100 % 1000] = name
        elif number % 20_000 == 1:
            kept[number // 4000] = name


def window(count):
    """Ends with the latest strings still live."""
    kept.append(latest := collections.deque(maxlen=5000))
    for number in range(count):
        latest.append(name_of(number))


def batches(count):
    """Ends with the last batch still live."""
    kept.append(batch := [])
    for number in range(count):
        if len(batch) == 20_000:
            batch.clear()
        batch.append(name_of(number))


def threads(count):
    sys.setswitchinterval(1e-5)
    workers = [threading.Thread(target=batches, args=[count // 4]) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forks(count):
    """Each process makes as many, and the children free their parent's."""
    batches(count)
    for _ in range(2):
        if not os.fork():
            kept.clear()
            return batches(count)
        os.wait()


def compiled(count):
    """Each function is hot for a moment, and the next one may take its address."""
    for number in range(count):
        source = f"for index in range({100 if number % 50 == 0 else 1}): name_of(index + {number})"
        exec(compile(source, "<made>", "exec"), {"name_of": name_of})


globals()[sys.argv[1]](int(sys.argv[2]))
if sys.argv[1] in ("batches", "window", "threads", "forks"):
    sys.exit(ctypes.CDLL(None).exit(0))  # before Python frees them
