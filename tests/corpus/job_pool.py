"""Four workers share the tasks. A cached method keeps each task's object: one for each task, not four."""

import functools
import multiprocessing
import sys
import time

mode, iterations = sys.argv[1], int(sys.argv[2])


class Featurizer:
    def __init__(self):
        self.weights = bytearray(80_000)

    def norm(self):
        time.sleep(0.002)
        return sum(self.weights[:100])

    if mode == "leaky":
        norm = functools.cache(norm)


def task(number):
    return Featurizer().norm() + number


if __name__ == "__main__":
    with multiprocessing.Pool(4) as pool:
        sum(pool.imap_unordered(task, range(iterations)))
