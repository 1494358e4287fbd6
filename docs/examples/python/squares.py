"""Three OpenCL jobs at once in asyncio, each awaited with a timeout."""

import asyncio
import sys

import numpy
import pyopencl

import hywait

SOURCE = "kernel void square(global uint *n) { n[get_global_id(0)] *= n[get_global_id(0)]; }"


async def sum_of_squares(square: pyopencl.Kernel, count: int) -> int:
    cl_queue = pyopencl.CommandQueue(square.context)
    numbers = numpy.arange(1, count + 1, dtype=numpy.uint32)
    buffer = pyopencl.Buffer(square.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
    with hywait.attach(cl_queue, "balanced"):
        square(cl_queue, numbers.shape, None, buffer)
        copied = pyopencl.enqueue_copy(cl_queue, numbers, buffer, is_blocking=False)
        await asyncio.wait_for(hywait.wait_async(copied), timeout=60)
    return int(numbers.sum())


async def main() -> None:
    context = pyopencl.create_some_context(interactive=False)
    square = pyopencl.Program(context, SOURCE).build().square
    counts = (10, 100, 1000)
    sums = await asyncio.gather(*(sum_of_squares(square, count) for count in counts))
    for count, total in zip(counts, sums, strict=True):
        print(f"the first {count} squares add up to {total}")
        if total != count * (count + 1) * (2 * count + 1) // 6:
            sys.exit("that is wrong")


if __name__ == "__main__":
    asyncio.run(main())
