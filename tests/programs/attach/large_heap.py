"""Leaks beside an old heap that takes long to read:  large_heap.py chain|forgotten"""

import ctypes
import sys
import time


class Link:
    def __init__(self, older):
        self.older = older


old_rows = [(str(number),) for number in range(2_000_000)]
newest = None
print("ready", flush=True)
while True:
    if sys.argv[1] == "chain":
        newest = Link(newest)
    else:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(Link(None)))
    time.sleep(0.0005)
