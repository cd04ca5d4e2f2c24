"""Leaks into a list, and spends its time in resizes, sorts and collections until it is killed."""

import collections
import gc
import signal


class Row:
    pass


class Store:
    rows = []


def keep(number):
    row = Row()
    row.payload = bytes(2000 + number % 100)
    Store.rows.append(row)


print("ready", flush=True)
# The bound keeps the trace small where the snapshots are slow.
for number in range(2000):
    keep(number)
    table, queue = {}, collections.deque(maxlen=100)
    for key in range(1000):
        table[key] = cycle = [key]
        cycle.append(cycle)
        queue.append({*range(key % 20)})
    Store.rows.sort(key=id)
    gc.collect(number % 3)
signal.pause()
