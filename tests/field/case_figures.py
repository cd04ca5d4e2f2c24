"""pyplot keeps every figure that is not closed."""

import sys

import matplotlib
import numpy as np

matplotlib.use("agg")
import matplotlib.pyplot as plt

mode, iterations = sys.argv[1], int(sys.argv[2])

matplotlib.rcParams["figure.max_open_warning"] = 0


def chart(number):
    figure = plt.figure()
    figure.gca().plot(np.arange(2000) * number)
    if mode == "fixed":
        plt.close(figure)


for number in range(iterations):
    chart(number)
