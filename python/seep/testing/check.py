"""Decides whether a piece of work leaks, by repeating it in ever longer rounds.

The first round is brief and cheap, and clears only work that keeps nothing at all. Longer ones let
caches fill, and take snapshots that find the holder.
"""

from __future__ import annotations

import contextlib
import gc
import math
import re
import sys
from typing import Callable, Iterator, NamedTuple, Sequence

import seep
from seep import program
from seep.recording import Recording, seconds_now
from seep.testing.allowance import Allowance

WARM_UP = 3
ROUNDS = (32, 256, 2048)
# Fewer iterations give no verdict.
LEAST_ITERATIONS = 16
# To get that many, a test may take its allowance so many times over.
MOST_OVERDRAWN = 6
# The exit status of `seep check`.
CLEAN, LEAKS, UNKNOWN = range(3)
NO_HANDLES = ["os.descriptor=0/iter", "os.thread=0/iter"]

clear_caches: Callable[[], None] = getattr(sys, "_clear_type_cache")  # noqa: B009


class Wish(NamedTuple):
    max_growth: Sequence[str]
    iterations: int | None
    seconds: float  # for all rounds, unless `iterations` is given
    harness: Sequence[str]


class Verdict(NamedTuple):
    status: int
    text: str = ""


def too_slow(seconds_each: float, wish: Wish) -> Verdict | None:
    needed = seconds_each * (WARM_UP + LEAST_ITERATIONS)
    if wish.iterations or needed <= wish.seconds:
        return None
    return Verdict(
        UNKNOWN,
        f"it is too slow to repeat: one run takes {seconds_each:.2g} s; "
        f"give --seep-seconds {math.ceil(2 * needed)}, or no_leaks(iterations={LEAST_ITERATIONS})",
    )


@contextlib.contextmanager
def cheap_collections() -> Iterator[None]:
    """Leaves older objects out of them, unless the program has a use of its own for that."""
    is_free = not gc.get_freeze_count()
    if is_free:
        gc.freeze()
    try:
        yield
    finally:
        if is_free:
            gc.unfreeze()


def record(work: Callable[[], None], count: int, allowance: Allowance, recording: Recording) -> int:
    """Returns how many iterations it has marked."""
    try:
        with cheap_collections():
            for done in range(count):
                taken = allowance.share_taken
                is_spent = taken > 1 or allowance.seconds_left < 0
                if done and (taken > MOST_OVERDRAWN or (is_spent and done >= LEAST_ITERATIONS)):
                    return done
                work()
                # Garbage, free lists and the cache of attribute names are no leak.
                clear_caches()
                gc.collect()
                seep.mark()
        return count
    finally:
        recording.stop()


def judge(folder: str, count: int, budgets: Sequence[str], harness: Sequence[str]) -> Verdict:
    options = [f"--max-growth={budget}" for budget in [*budgets, *(NO_HANDLES if budgets else [])]]
    options += [f"--harness={package}" for package in harness]
    done = program.run("check", f"--to=mark:{count}", *options, folder)
    if not done.stdout or done.returncode not in (CLEAN, LEAKS, UNKNOWN):
        raise program.SeepError(program.complaint(done.stderr))
    text = re.sub(r"^(PASS|Judged).*\n(  .*\n)*", "", done.stdout, flags=re.MULTILINE)
    return Verdict(done.returncode, text.strip())


def check(work: Callable[[], None], wish: Wish, folder: str) -> Verdict:
    allowance = Allowance(math.inf if wish.iterations else wish.seconds)
    start = seconds_now()
    for _ in range(WARM_UP):
        work()
    verdict = too_slow((seconds_now() - start) / WARM_UP, wish)
    if verdict:
        return verdict
    first, *later = (wish.iterations,) * 2 if wish.iterations else ROUNDS

    # Work that plainly keeps much could use up its allowance before the holder is sought.
    if allowance.share_taken * first < WARM_UP:
        count = record(work, first, allowance, Recording(folder, "--python-objects", "--light"))
        if judge(folder, count, wish.max_growth or ["0/iter"], ()).status == CLEAN:
            return Verdict(CLEAN)
    for wanted in later:
        start = seconds_now()
        count = record(work, wanted, allowance, Recording(folder, "--python-objects", "--holders"))
        status, text = judge(folder, count, wish.max_growth, wish.harness)
        # A round that would be no longer than this one has nothing to add.
        has_room = (
            allowance.seconds_left > 2 * (seconds_now() - start) and allowance.share_taken < 1 / 3
        )
        if status == CLEAN or not has_room:
            break
    if count < LEAST_ITERATIONS and status == UNKNOWN:
        text = f"it was stopped early, as it had taken {allowance.bytes_taken / 1e6:.0f} MB\n{text}"
    return Verdict(status, f"{text}\n\nThe last round ran the test {count} times.")
