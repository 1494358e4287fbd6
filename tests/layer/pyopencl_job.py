"""Waits in each of pyopencl's ways, and prints a digest of what it read."""

import hashlib
import threading

import numpy
import pyopencl

SOURCE = """
kernel void stir(global uint *data, uint rounds) {
    uint x = data[get_global_id(0)];
    for (uint i = 0; i < rounds; i++) x = x * 1664525u + i;
    data[get_global_id(0)] = x;
}
"""


def main() -> None:
    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    queue = pyopencl.CommandQueue(context)
    stir = pyopencl.Program(context, SOURCE).build().stir
    data = numpy.arange(4096, dtype=numpy.uint32)
    buffer = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    for step in range(12):
        event = stir(queue, data.shape, (16,), buffer, numpy.uint32(50 * step))
        if step % 4 == 0:
            event.wait()
        elif step % 4 == 1:
            queue.finish()
        elif step % 4 == 2:
            called = threading.Event()
            event.set_callback(
                pyopencl.command_execution_status.COMPLETE, lambda _, done=called: done.set()
            )
            queue.flush()
            assert called.wait(timeout=60)
        pyopencl.enqueue_copy(queue, data, buffer)
        print(step, hashlib.sha256(data.tobytes()).hexdigest())


if __name__ == "__main__":
    main()
