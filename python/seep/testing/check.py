"""Decides whether a piece of work leaks, by repeating it in ever longer rounds.

The first round is brief and cheap, and clears only work that shows no sign of keeping anything.
Longer ones let caches fill, and take snapshots that find the holder.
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
# These come before the user's budgets, which override them.
NO_GROWTH = ["0/iter", "os.descriptor=0/iter", "os.thread=0/iter"]
# A rare leak takes only a step or two in the first round, which is no growth yet.
MOST_KEPT_AT_FIRST = "--max-unfreed=32KiB"
# A test that waits for all its children waits for seep too. So a round ends by itself after this
# many seconds, and so many times what it should take.
LONGEST_ROUND, SLOWEST = 30, 50

# Python 3.13 has replaced the second by the first.
clear_caches: Callable[[], None] = (
    vars(sys).get("_clear_internal_caches") or vars(sys)["_clear_type_cache"]
)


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


def has_program_frozen() -> bool:
    """The count alone does not say, as Python 3.12 freezes its immortal objects by itself. A call
    of gc.freeze takes every object out of the collector's sight, and so the table of modules."""
    return gc.get_freeze_count() > 0 and not any(
        holder is sys.modules for holder in gc.get_referrers(seep)
    )


@contextlib.contextmanager
def cheap_collections() -> Iterator[None]:
    """Leaves older objects out of them, unless the program has a use of its own for that."""
    is_free = not has_program_frozen()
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
                if not recording.is_running:
                    raise program.SeepError(
                        "seep ended early; the test may wait for all child processes, or kill them"
                    )
                # Garbage, free lists and the cache of attribute names are no leak.
                clear_caches()
                gc.collect()
                seep.mark()
        return count
    finally:
        recording.stop()


def judge(folder: str, count: int, budgets: Sequence[str], *more: str) -> Verdict:
    options = [*(f"--max-growth={budget}" for budget in budgets), *more]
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
    seconds_each = (seconds_now() - start) / WARM_UP
    verdict = too_slow(seconds_each, wish)
    if verdict:
        return verdict
    first, *later = (wish.iterations,) * 2 if wish.iterations else ROUNDS
    budgets = [*NO_GROWTH, *wish.max_growth]

    def run_round(count: int, kind: str) -> int:
        limit = min(SLOWEST * seconds_each * count, 2 * allowance.seconds_left)
        options = (
            "--python-objects",
            kind,
            f"--for={LONGEST_ROUND + max(limit, 2 * seconds_each * LEAST_ITERATIONS):.0f}s",
        )
        return record(work, count, allowance, Recording(folder, *options))

    # Work that plainly keeps much could use up its allowance before the holder is sought.
    if allowance.share_taken * first < WARM_UP:
        if judge(folder, run_round(first, "--light"), budgets, MOST_KEPT_AT_FIRST).status == CLEAN:
            return Verdict(CLEAN)
    harness = [f"--harness={package}" for package in wish.harness]
    for wanted in later:
        start = seconds_now()
        count = run_round(wanted, "--holders")
        status, text = judge(folder, count, budgets if wish.max_growth else [], *harness)
        # A round that would be no longer than this one has nothing to add.
        has_room = (
            allowance.seconds_left > 2 * (seconds_now() - start) and allowance.share_taken < 1 / 3
        )
        if status == CLEAN or not has_room:
            break
    if count < LEAST_ITERATIONS and status == UNKNOWN:
        text = f"it was stopped early, as it had taken {allowance.bytes_taken / 1e6:.0f} MB\n{text}"
    return Verdict(status, f"{text}\n\nThe last round ran the test {count} times.")
