"""Measures the Python package beside a framework's own wait, blocking and in asyncio.

A step launches one kernel and waits for it. The ways take turns in shuffled rounds. Each figure is
the median over the rounds: of a slice's mean step, and of the process's CPU during that slice.
"""

import argparse
import asyncio
import dataclasses
import random
import statistics
import time
import timeit
from collections.abc import Awaitable, Callable
from typing import Any

import hywait

DURATIONS_US = (20, 1000, 5000)
WARM_UP_STEPS = 5
OPENCL_SOURCE = """
kernel void busy(global uint *out, uint turns) {
    uint x = 1;
    for (uint i = 0; i < turns; i++) x ^= x >> 7, x *= 0x9e3779b1u;
    *out = x;
}"""
CUDA_SOURCE = """
extern "C" __global__ void busy(unsigned cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


@dataclasses.dataclass
class Framework:
    stream: Any
    launch: Callable[[int], Any]  # Takes a count that the kernel's time grows with; gives an event.
    own_wait: Callable[[Any], object]
    own_finish: Callable[[], object]
    own_names: tuple[str, str] = ("Event.synchronize()", "Stream.synchronize()")


def open_pyopencl() -> Framework:
    import numpy
    import pyopencl

    context = pyopencl.create_some_context(interactive=False)
    queue = pyopencl.CommandQueue(context)
    out = pyopencl.Buffer(context, pyopencl.mem_flags.WRITE_ONLY, 4)
    busy = pyopencl.Program(context, OPENCL_SOURCE).build().busy
    busy.set_scalar_arg_dtypes([None, numpy.uint32])

    def launch(turns: int) -> Any:
        return busy(queue, (1,), None, out, turns)

    names = ("Event.wait()", "CommandQueue.finish()")
    return Framework(queue, launch, pyopencl.Event.wait, queue.finish, names)


def open_torch() -> Framework:
    import torch

    stream, event = torch.cuda.current_stream(), torch.cuda.Event()

    def launch(cycles: int) -> Any:
        torch.cuda._sleep(cycles)
        event.record(stream)
        return event

    return Framework(stream, launch, torch.cuda.Event.synchronize, stream.synchronize)


def open_cupy() -> Framework:
    import cupy
    import numpy

    stream, event = cupy.cuda.Stream(), cupy.cuda.Event(disable_timing=True)
    busy = cupy.RawKernel(CUDA_SOURCE, "busy")
    stream.use()

    def launch(cycles: int) -> Any:
        busy((1,), (1,), (numpy.uint32(cycles),))
        event.record(stream)
        return event

    return Framework(stream, launch, cupy.cuda.Event.synchronize, stream.synchronize)


FRAMEWORKS = {"pyopencl": open_pyopencl, "torch": open_torch, "cupy": open_cupy}


@dataclasses.dataclass
class Way:
    name: str
    wait: Callable[[Any], object] | None = None
    await_: Callable[[Any], Awaitable[object]] | None = None
    policy: str = "balanced"


def ways_of(framework: Framework, queue: hywait.Queue) -> list[Way]:
    own_wait, own_finish = framework.own_names
    loop = asyncio.get_running_loop()

    def named(event: Any) -> Any:
        queue.name_work("busy", event)
        return event

    return [
        Way(own_wait, framework.own_wait),
        Way("hywait.wait, spin", lambda e: hywait.wait(named(e)), policy="spin"),
        Way("hywait.wait", lambda e: hywait.wait(named(e))),
        Way("hywait.wait, unnamed", hywait.wait),
        Way(own_finish, lambda _: framework.own_finish()),
        Way("Queue.finish", lambda _: queue.finish()),
        Way("run_in_executor", await_=lambda e: loop.run_in_executor(None, framework.own_wait, e)),
        Way("hywait.wait_async", await_=lambda e: hywait.wait_async(named(e))),
    ]


def counts_per_us(framework: Framework) -> float:
    def seconds(count: int) -> float:
        return min(timeit.repeat(lambda: framework.own_wait(framework.launch(count)), number=1))

    count = 2_000_000
    return count / (seconds(count) - seconds(0)) / 1e6


async def run_slice(way: Way, launch: Callable[[], Any], steps: int) -> tuple[float, float]:
    """The mean step in microseconds, and the share of a core."""
    started_s, started_cpu_s = time.perf_counter(), time.process_time()
    for _ in range(steps):
        if way.await_:
            await way.await_(launch())
        elif way.wait:
            way.wait(launch())
    wall_s = time.perf_counter() - started_s
    return wall_s / steps * 1e6, (time.process_time() - started_cpu_s) / wall_s


async def measure(
    framework: Framework, count: int, steps: int, rounds: int
) -> dict[str, list[tuple[float, float]]]:
    def launch() -> Any:
        return framework.launch(count)

    with hywait.attach(framework.stream) as queue:
        ways = ways_of(framework, queue)
        slices: dict[str, list[tuple[float, float]]] = {way.name: [] for way in ways}
        for seed in range(rounds):
            for way in random.Random(seed).sample(ways, len(ways)):
                queue.set_policy(way.policy)
                await run_slice(way, launch, WARM_UP_STEPS)
                slices[way.name].append(await run_slice(way, launch, steps))
        return slices


def print_cost_of_a_call(framework: Framework) -> None:
    """With nothing to wait for, a call's time is all that the package and the library add."""
    event = framework.launch(0)
    framework.own_wait(event)
    with hywait.attach(framework.stream):
        for name, wait in (
            (framework.own_names[0], framework.own_wait),
            ("hywait.wait", hywait.wait),
        ):
            names = {"wait": wait, "event": event}
            times = timeit.repeat("wait(event)", globals=names, number=1000, repeat=21)
            print(f"{name} on an event that has ended: {statistics.median(times) * 1000:.2f} us")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slice-ms", type=float, default=50)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    framework = FRAMEWORKS[options.framework]()
    print_cost_of_a_call(framework)
    rate = counts_per_us(framework)
    rows: dict[str, str] = {}
    for duration_us in DURATIONS_US:
        steps = max(1, round(options.slice_ms * 1000 / (duration_us + 50)))
        measured = await measure(framework, round(duration_us * rate), steps, options.rounds)
        for name, slices in measured.items():
            step_us, cpu = map(statistics.median, zip(*slices, strict=True))
            rows[name] = rows.get(name, "") + f"{step_us:10.1f} us {cpu:5.0%}"
    print(f"\n{'A step, and CPU':24}", *(f"{us:9} us kernel" for us in DURATIONS_US), sep="")
    for name, cells in rows.items():
        print(f"{name:24}{cells}")


if __name__ == "__main__":
    asyncio.run(main())
