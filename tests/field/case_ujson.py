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
    items = ",".join(f'{{"sku": "a{k}", "n": {k}}}' for k in range(20))
    order = json.loads(f'{{"items": [{items}]}}')
    order["to"] = Place(number)
    return ujson.dumps(order, default=describe)


for number in range(iterations):
    handle(number)
