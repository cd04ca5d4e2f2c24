"""Two containers are still filling when the run ends. In the fixed form each declares its bound."""

import collections
import functools
import sys
import time

mode, iterations = sys.argv[1], int(sys.argv[2])
bound = None if mode == "leaky" else iterations + 200
recent = collections.deque(maxlen=bound)


@functools.lru_cache(maxsize=bound)
def render(number):
    return f"page {number}".ljust(4000)


for number in range(iterations):
    recent.append(render(number))
    time.sleep(0.002)
