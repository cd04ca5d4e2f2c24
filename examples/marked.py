"""A loop that tells seep where its iterations end."""

import seep

totals = []
for _ in seep.iterate(range(200)):
    totals.append(bytearray(1000))
