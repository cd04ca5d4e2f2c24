"""ujson drops a reference to a non-ASCII string that `default` returns."""

import json
import sys

import ujson

mode, iterations = sys.argv[1], int(sys.argv[2])


class Place:
    def __init__(self, number):
        self.number = number


def describe(place):
    return f"Straße {place.number}, Zürich"


def handle(number):
    order = json.loads(
        '{"items": [%s]}' % ",".join('{"sku": "a%d", "n": %d}' % (k, k) for k in range(20))
    )
    order["to"] = Place(number)
    return ujson.dumps(order, default=describe)


for number in range(iterations):
    handle(number)
