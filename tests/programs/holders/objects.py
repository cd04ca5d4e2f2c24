"""Keeps buffers through Python objects: in a global, a class attribute and a local variable."""

import ctypes

mark = ctypes.CDLL(None).seep_mark


class Event:
    def __init__(self, frame):
        self.frame = frame


class Store:
    by_step = {}


def read_frame():
    return bytes(100_000)


def read_row():
    return bytes(50_000)


def read_sample():
    return bytes(20_000)


def train():
    samples = []
    for step in range(40):
        frame = read_frame()
        event = Event(frame)  # the event
        events.append(event)  # the list
        Store.by_step[step] = read_row()
        samples.append(read_sample())
        mark(b"step")


events = []
train()
