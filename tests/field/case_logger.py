"""annotated-logger registers a new logging.Logger for every decorated call."""

import sys

from annotated_logger import AnnotatedLogger

mode, iterations = sys.argv[1], int(sys.argv[2])

logs = AnnotatedLogger(name="billing", config=False)


@logs.annotate_logs()
def charge(amount):
    return round(amount * 1.19, 2)


for number in range(iterations):
    charge(number)
