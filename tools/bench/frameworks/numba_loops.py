"""Numba's loop."""

from typing import Any

import numpy
from worker import Loop

# Numba's CUDA target still looks for this name, which newer NumPy has dropped.
numpy.row_stack = numpy.vstack

from numba import cuda  # noqa: E402

BLOCKS, THREADS = 4096, 256
ITERATIONS = 30000
ONE, RATE = numpy.float32(1), numpy.float32(3.9)


@cuda.jit
def logistic_map(state: Any, iterations: int) -> None:
    index = cuda.grid(1)
    value = state[index]
    for _ in range(iterations):
        value = RATE * value * (ONE - value)
    state[index] = value


def loop_kernel() -> Loop:
    state = cuda.to_device(numpy.linspace(0.1, 0.9, BLOCKS * THREADS, dtype=numpy.float32))
    head = state[:16]

    def step() -> numpy.ndarray:
        logistic_map[BLOCKS, THREADS](state, ITERATIONS)
        return head.copy_to_host()

    return Loop(step, lambda values: values.tobytes())
