"""Allocates from many kinds of Python frame, and prints what `traceback` says of each stack."""

import argparse
import asyncio
import collections
import contextlib
import ctypes
import difflib
import json
import re
import sys
import threading
import traceback

SIZE = 100_003
WITHOUT_GIL, WITH_GIL = ctypes.CDLL(None).malloc, ctypes.PyDLL(None).malloc
stacks = []


def note(frame):
    walk = traceback.walk_stack(frame)
    stacks.append([(f.f_code.co_name, f.f_code.co_filename, line) for f, line in walk])


def probe(malloc=WITHOUT_GIL):
    malloc(SIZE), note(sys._getframe())
    return 1


def numbers():
    for _ in range(3):
        yield probe()
    try:
        yield probe(WITH_GIL)
    finally:
        probe()


def delegate():
    yield from numbers()


@contextlib.contextmanager
def guard():
    probe()
    try:
        yield
    except KeyError:
        probe()


class Thing:
    made = probe()

    def __init__(self):
        probe()

    def __getitem__(self, key):
        return probe()

    @property
    def size(self):
        return probe(WITH_GIL)

    def __del__(self):
        probe()


async def ticks():
    for _ in range(2):
        await asyncio.sleep(0)
        yield probe()


async def serve():
    async for _ in ticks():
        probe(WITH_GIL)
    await asyncio.get_running_loop().run_in_executor(None, probe)


async def serve_all():
    await asyncio.gather(serve(), serve())


def everything():
    # Often enough for the interpreter to specialise each call.
    for _ in range(40):
        thing = Thing()
        sorted(
            [thing[0], thing.size, sum(delegate())],
            key=lambda _: probe(),
        )
        del thing
        with guard():
            raise KeyError([probe() for _ in range(2)], max(probe() for _ in range(2)))
    unfinished = delegate()
    for _ in range(4):
        next(unfinished)
    unfinished.close()
    asyncio.run(serve_all())


def far_apart():
    """Steps too long for one entry of a line table, forward and back."""
    long_line = "x = [" + "len(__name__), " * 200 + "probe()]"
    source = "for _ in map(probe, [WITH_GIL] * 2):\n" + "\n" * 5000 + f"    {long_line}\nprobe()"
    exec(compile(source, "<far>", "exec"))


def short_lived_code():
    """Each code object is likely to get the address of the last."""
    for number in range(200):
        exec(compile("\n" * (number % 7) + "probe()", f"<code {number % 50}>", "exec"))


def library_lines():
    """Every line of some real code that calls a built-in."""
    seen = set()

    def profile(frame, event, _):
        if event == "c_call" and (frame.f_code, frame.f_lasti) not in seen:
            seen.add((frame.f_code, frame.f_lasti))
            probe()

    sys.setprofile(profile)
    parser = argparse.ArgumentParser()
    parser.add_argument("--level", type=int, choices=[1, 2], help="how much")
    difflib.HtmlDiff().make_file(parser.format_help().split(), parser.format_usage().split())
    re.compile(r"(?i)(?P<a>[a-z\d]+?|x{2,3})(?=\s)\1$"), parser.parse_args(["--level=1"])
    sys.setprofile(None)


threads = [threading.Thread(target=everything) for _ in range(3)]
for thread in threads:
    thread.start()
everything(), far_apart(), short_lived_code()
for thread in threads:
    thread.join()
library_lines()
json.dump(list(collections.Counter(map(tuple, stacks)).items()), sys.stdout)
