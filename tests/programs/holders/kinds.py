"""Leaks in each way that Python can:  kinds.py KIND. It runs for a second, without marks."""

import asyncio
import collections
import ctypes
import datetime
import functools
import gc
import json
import os
import sys
import threading
import time
import weakref


class Row:
    def __init__(self, number):
        self.cells = [str(number + 1000)]


class Registry:
    by_name = {}


class Slotted:
    __slots__ = ("other", "rows")


class Service:
    def __init__(self):
        self.name = "service"
        self.recent = collections.deque()
        self.seen = set()


class Zone(datetime.tzinfo):
    def __init__(self):
        self.since = datetime.datetime(2020, 1, 1, tzinfo=self)  # the collector skips a datetime


class Node:
    def __init__(self):
        self.itself = self
        self.payload = bytes(1000)


def counter():
    history = []

    def count(number):
        history.append(Row(number))

    return count


@functools.lru_cache(maxsize=None)
def load(number):
    return Row(number)


def remember(number, known=[]):  # noqa: B006
    known.append(Row(number))


def collector():
    batch = []
    while True:
        batch.append(Row((yield)))


def forget(number):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Row(number)))


def watch(number):
    row = Row(number)
    watched.add(row)
    service.recent.append(row)


def keep_some(number):
    node = Node()
    if number % 3 == 0:
        slotted.rows.append(node)


def keep_secret(number):
    settings["hunter2"].append(Row(number))


service, slotted, count, sink = Service(), Slotted(), counter(), collector()
slotted.rows = []
next(sink)
watched = weakref.WeakSet()
settings = {"hunter2": [], "password": "swordfish"}
parsed = Service()
vars(parsed).update(json.loads('{"from_a_file": []}'))
größe = []

STEPS = {
    "class": lambda number: Registry.by_name.setdefault(number + 1000, Row(number)),
    "slots": lambda number: slotted.rows.append(Row(number)),
    "deque": lambda number: service.recent.append(Row(number)),
    "set": lambda number: service.seen.add(Row(number)),
    "closure": count,
    "cache": load,
    "default": remember,
    "generator": sink.send,
    "weak": watch,
    "secret": keep_secret,
    "parsed": lambda number: list(vars(parsed).values())[-1].append(Row(number)),
    "unicode": lambda number: größe.append(Row(number)),
    "forgotten": forget,
    "hidden": lambda number: Zone(),
    "garbage": lambda number: Node(),
    "names": lambda number: getattr(service, f"on_{number}", None),
    "spares": lambda number: number % 6 or tuple(item for item in range(13)),
    "mixed": keep_some,
    "uncollected": lambda number: Node(),
}


def passes():
    for number in range(10_000):
        yield number
        if number % 10 == 0:
            time.sleep(0.0005)


def local():
    rows = []
    for number in passes():
        rows.append(Row(number))  # a local list


async def serve():
    rows = []
    for number in passes():
        rows.append(Row(number))  # in a task
        await asyncio.sleep(0)


async def start_tasks():
    tasks = set()
    for _ in passes():
        tasks.add(asyncio.ensure_future(asyncio.sleep(1000)))  # a task that runs no line of ours
        await asyncio.sleep(0)
    os._exit(0)


def main(kind):
    if kind in ("garbage", "mixed"):
        gc.set_threshold(10**9)
    if kind == "uncollected":
        gc.disable()
    if kind == "local":
        local()
    elif kind == "thread":
        threading.Thread(target=local).start()
    elif kind == "task":
        asyncio.run(serve())
    elif kind == "tasks":
        asyncio.run(start_tasks())
    else:
        step = STEPS.pop(kind)
        for number in passes():
            step(number)


main(sys.argv[1])
