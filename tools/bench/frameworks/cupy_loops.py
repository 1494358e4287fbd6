"""CuPy's loop."""

import itertools

import cupy
import numpy
from worker import Loop


def loop_matmul() -> Loop:
    random = numpy.random.default_rng(1)
    a, b = (cupy.asarray(random.random((4096, 4096), dtype=numpy.float32)) for _ in range(2))
    operands = itertools.cycle([(a, b), (b, a), (a, a)])

    def step() -> numpy.ndarray:
        left, right = next(operands)
        return (left @ right)[0].get()

    return Loop(step, lambda row: row.tobytes())
