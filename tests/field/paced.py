"""Runs a case as a service would, spread over time:  paced.py SECONDS CASE MODE ITERATIONS

Flat out, a case would take gigabytes or overflow its stack. A line is printed as its loop begins.
"""

import builtins
import itertools
import operator
import sys
import time
from pathlib import Path

_seconds, sys.argv = float(sys.argv[1]), sys.argv[2:]


def range(*bounds):
    if bounds != (int(sys.argv[2]),):
        return builtins.range(*bounds)
    print("looping", flush=True)
    # No Python code runs here, so that each pass is the case's own.
    naps = map(time.sleep, itertools.repeat(_seconds / bounds[0]))
    return map(operator.itemgetter(0), zip(builtins.range(*bounds), naps, strict=False))


exec(compile(Path(sys.argv[0]).read_text(), sys.argv[0], "exec"))
