"""A cycle through a DataFrame's object column is invisible to Python's collector."""

import sys

import pandas as pd

mode, iterations = sys.argv[1], int(sys.argv[2])


class Job:
    def __init__(self, number):
        self.steps = pd.DataFrame({"step": ["load", "fit"], "owner": [None, None]})
        self.steps.at[0, "owner"] = self if mode == "leaky" else number


for number in range(iterations):
    Job(number)
