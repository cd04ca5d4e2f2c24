"""Shapely 1.8.2 never frees the GEOS parameter block that it makes for each buffer()."""

import sys

from shapely.geometry import LineString

mode, iterations = sys.argv[1], int(sys.argv[2])


def paved_area(number):
    road = LineString([(0, 0), (40, number % 25), (90, 10)])
    return road.buffer(3.5).area


total = 0
for number in range(iterations):
    total += paved_area(number)
