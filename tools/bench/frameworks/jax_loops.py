"""JAX's loop."""

import jax
import numpy
from worker import Loop

WIDTH = 4096


@jax.jit
def forward(hidden: jax.Array, weight: jax.Array) -> tuple[jax.Array, jax.Array]:
    for _ in range(8):
        hidden = jax.numpy.tanh(hidden @ weight)
    return hidden, hidden[0, :16]


def loop_jit() -> Loop:
    gpu = jax.devices("gpu")[0]  # Left to itself, JAX would fall back to the CPU.
    random = numpy.random.default_rng(1)
    state, weight = (
        jax.device_put(0.03 * random.standard_normal((WIDTH, WIDTH), dtype=numpy.float32), gpu)
        for _ in range(2)
    )

    def step() -> numpy.ndarray:
        nonlocal state
        state, head = forward(state, weight)
        return numpy.asarray(head)

    return Loop(step, lambda values: values.tobytes())
