"""runs_out.py burst|objects|recovers [LIMIT]: `table` keeps 30 MB, and a local variable takes the rest.

LIMIT is in bytes, for RLIMIT_DATA. Without one, something else must end it.
"""

import resource
import sys

mode, *limit = sys.argv[1:]
for each in map(int, limit):
    resource.setrlimit(resource.RLIMIT_DATA, (each, each))
table = b"t" * 30_000_000


def load_all():
    parts = []
    while mode == "objects":
        parts.append([(number, None) for number in range(1000, 2000)])
    while True:
        parts.append(b"p" * (5_000_000 + len(parts)))  # the request


for _ in range(40 if mode == "recovers" else 0):
    try:
        load_all()
    except MemoryError:
        pass
if mode != "recovers":
    load_all()
