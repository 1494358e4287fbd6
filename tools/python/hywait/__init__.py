"""Waits for GPU work without burning a core.

It takes pyopencl's events and queues, and PyTorch's and CuPy's events and streams:

    with hywait.attach(stream, "balanced") as queue:
        queue.finish()
    hywait.wait(event, timeout=0.5)
    await hywait.wait_async(event)
"""

import os

from . import _native
from ._errors import DeviceError
from ._events import wait, wait_all, wait_any, wait_async
from ._queue import Queue, attach
from ._stats import Budget, Stats

__all__ = [
    "Budget",
    "DeviceError",
    "Queue",
    "Stats",
    "attach",
    "wait",
    "wait_all",
    "wait_any",
    "wait_async",
]

os.register_at_fork(after_in_child=_native.after_fork)
