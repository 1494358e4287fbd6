"""Awaiting pyopencl's events in asyncio, over the shared library.

Usage: python3 awaitable.py [PATH_TO_LIBHYWAIT]
"""

import asyncio
import ctypes
import itertools
import sys

import numpy
import pyopencl

SOURCE = "kernel void square(global uint *n) { n[get_global_id(0)] *= n[get_global_id(0)]; }"


class Completion(ctypes.Structure):
    _fields_ = [("user_data", ctypes.c_uint64), ("status", ctypes.c_int32)]


class Port:
    """A completion port on the running loop."""

    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._library.hywait_last_error.restype = ctypes.c_char_p
        self._port = ctypes.c_void_p()
        self._check(self._library.hywait_port_create(ctypes.byref(self._port)))
        self._fd = self._check(self._library.hywait_port_fd(self._port))
        self._keys = itertools.count()
        self._futures: dict[int, asyncio.Future[int]] = {}
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._fd, self._drain)

    async def wait(self, event: pyopencl.Event) -> None:
        key, ticket = next(self._keys), ctypes.c_uint64()
        handle = ctypes.c_void_p(event.int_ptr)
        self._check(
            self._library.hywait_port_add(
                self._port, handle, ctypes.c_uint64(key), ctypes.byref(ticket)
            )
        )
        future = self._futures[key] = self._loop.create_future()
        try:
            status = await future
        except asyncio.CancelledError:
            self._library.hywait_port_cancel(self._port, ticket)
            raise
        if status != 0:
            raise RuntimeError(f"the command ended with status {status}")

    def close(self) -> None:
        self._loop.remove_reader(self._fd)
        self._library.hywait_port_destroy(self._port)
        self._port = ctypes.c_void_p()
        for future in self._futures.values():
            future.cancel()

    def _drain(self) -> None:
        batch = (Completion * 64)()
        capacity = ctypes.c_size_t(len(batch))
        count = self._check(self._library.hywait_port_drain(self._port, batch, capacity))
        for completion in batch[:count]:
            future = self._futures.pop(completion.user_data)
            if not future.cancelled():
                future.set_result(completion.status)

    def _check(self, result: int) -> int:
        if result < 0:
            raise OSError(-result, self._library.hywait_last_error().decode(errors="replace"))
        return result


async def sum_of_squares(port: Port, program: pyopencl.Program, count: int) -> int:
    queue = pyopencl.CommandQueue(program.context)
    numbers = numpy.arange(1, count + 1, dtype=numpy.uint32)
    buffer = pyopencl.Buffer(program.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
    program.square(queue, numbers.shape, None, buffer)
    await port.wait(pyopencl.enqueue_copy(queue, numbers, buffer, is_blocking=False))
    return int(numbers.sum())


async def main(library: str) -> None:
    context = pyopencl.create_some_context(interactive=False)
    program = pyopencl.Program(context, SOURCE).build()
    port = Port(library)
    counts = (10, 100, 1000)
    try:
        sums = await asyncio.gather(*(sum_of_squares(port, program, count) for count in counts))
    finally:
        port.close()
    for count, total in zip(counts, sums):
        print(f"the first {count} squares add up to {total}")
        if total != count * (count + 1) * (2 * count + 1) // 6:
            sys.exit("that is wrong")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "libhywait.so.0"))
