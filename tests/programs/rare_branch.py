"""A leaking loop of 3,000 passes. One pass in 30 takes a branch with more sites than the loop."""

import time


def function_of(lines):
    scope = {}
    exec("def work(size):\n" + "    part = bytes(size)\n" * lines, scope)
    return scope["work"]


usual, checks, audit = function_of(30), function_of(5), function_of(50)
kept = []


def handle(number):
    for work in (checks, audit) if number % 30 == 0 else (checks,):
        work(1000)


for number in range(3000):
    usual(1000)
    handle(number)
    kept.append(bytes(1000))
    time.sleep(0.0002)
