"""redisvl gives weakref.finalize a method of the index it watches. No server is contacted."""

import sys

from redisvl.index import SearchIndex

mode, iterations = sys.argv[1], int(sys.argv[2])

FIELDS = [
    {"name": "title", "type": "text"},
    {"name": "shelf", "type": "tag"},
    {"name": "year", "type": "numeric"},
]


def book_key(branch, number):
    layout = {"index": {"name": branch, "prefix": f"{branch}:book"}, "fields": FIELDS}
    catalogue = SearchIndex.from_dict(layout)
    return catalogue.key(str(number))


for number in range(iterations):
    book_key(f"branch{number % 7}", number)
