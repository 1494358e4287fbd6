"""Loops that need no GPU, for testing tools/bench/real-programs."""

import itertools
import os
import time

from worker import Loop

UNDER_HYWAIT = "HYWAIT_POLICY" in os.environ


def counting(first, pause_s):
    numbers = itertools.count(first)

    def step():
        time.sleep(pause_s)
        return next(numbers)

    return Loop(step, lambda number: str(number).encode())


def loop_same():
    return counting(0, 1e-4)


def loop_raises():
    raise RuntimeError("out of luck")


def loop_differs():
    return counting(int(UNDER_HYWAIT), 1e-4)


def loop_dies():
    loop = counting(0, 1e-4)
    return Loop(lambda: os._exit(1) if loop.step() > 20 and UNDER_HYWAIT else 0, loop.fetch)


def loop_slower():
    return counting(0, 1e-2 if UNDER_HYWAIT else 1e-3)
