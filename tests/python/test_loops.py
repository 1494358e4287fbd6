"""Awaiting events and queues in asyncio."""

import asyncio
import gc
import os
import subprocess
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import gpus
from gpus import LONG_S, MS

import hywait


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, LONG_S))


class Loops:
    def setUp(self):
        self.gpu = self.kind()
        self.stream = self.gpu.stream()
        self.queue = hywait.attach(self.stream)
        self.addCleanup(self.queue.detach)
        self.addCleanup(self.gpu.close)

    def test_the_loop_runs_until_the_work_ends(self):
        async def main():
            event = self.gpu.hold(self.stream)
            both = asyncio.gather(hywait.wait_async(event), self.queue.finish_async())
            done, _ = await asyncio.wait([both], timeout=0.05)
            self.assertFalse(done)
            self.gpu.release()
            await both
            self.assertTrue(self.gpu.has_ended(event))

        run(main())

    def test_more_completions_than_one_drain_takes(self):
        async def main():
            events = [self.gpu.run(self.stream, 1000) for _ in range(300)]
            await asyncio.gather(*map(hywait.wait_async, events))
            self.assertTrue(all(map(self.gpu.has_ended, events)))

        run(main())

    def test_cancelling_ends_the_wait_but_not_the_work(self):
        async def main():
            event = self.gpu.hold(self.stream)
            for wait in (hywait.wait_async(event), self.queue.finish_async()):
                with self.assertRaises(asyncio.TimeoutError):
                    await asyncio.wait_for(wait, 0.01)
            self.assertFalse(self.gpu.has_ended(event))
            self.gpu.release()
            await hywait.wait_async(event)

        run(main())

    def test_a_closed_loop_leaves_no_descriptor(self):
        counts = []
        for _ in range(5):
            run(hywait.wait_async(self.gpu.run(self.stream, MS)))
            gc.collect()
            counts.append(len(os.listdir("/proc/self/fd")))
        self.assertEqual(counts[1], counts[-1])

    def test_each_thread_may_have_a_loop(self):
        events = [self.gpu.run(self.stream, 5 * MS) for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run, map(hywait.wait_async, events)))
        self.assertTrue(all(map(self.gpu.has_ended, events)))

    def test_a_program_can_exit_with_waits_pending(self):
        program = f"""if True:
            import asyncio, threading, gpus, hywait
            gpu = gpus.{self.kind.__name__}()
            event = gpu.hold(gpu.stream())
            threading.Thread(target=hywait.wait, args=[event], daemon=True).start()
            loop = asyncio.new_event_loop()
            task = loop.create_task(hywait.wait_async(event))
            loop.run_until_complete(asyncio.sleep(0.01))
        """
        command = [sys.executable, "-B", "-c", program]
        child = subprocess.run(command, cwd=sys.path[0], capture_output=True, timeout=LONG_S)
        self.assertEqual(child.returncode, 0, child.stderr)


class OpenCLLoops(Loops, unittest.TestCase):
    kind = gpus.OpenCL

    def test_failed_work_raises(self):
        with self.assertRaises(hywait.DeviceError) as caught:
            run(hywait.wait_async(self.gpu.fail(self.stream)))
        self.assertEqual(caught.exception.code, self.gpu.failure)


class CudaLoops(Loops, unittest.TestCase):
    kind = gpus.Torch

    def test_a_closed_loop_lets_go_of_events_that_are_pending(self):
        async def main():
            events = [self.gpu.hold(self.stream) for _ in range(300)]
            tasks = [asyncio.create_task(hywait.wait_async(event)) for event in events]
            await asyncio.wait(tasks, timeout=0.05)
            return weakref.WeakSet(events)

        alive = run(main())
        gc.collect()
        self.assertEqual(len(alive), 0)

    def test_an_event_lives_until_its_wait_is_cancelled_and_no_longer(self):
        async def main():
            event = self.gpu.hold(self.stream)
            alive, task = weakref.ref(event), asyncio.create_task(hywait.wait_async(event))
            del event
            await asyncio.sleep(0.01)
            gc.collect()
            self.assertTrue(alive())
            task.cancel()
            del task
            while alive():
                await asyncio.sleep(0.001)
                gc.collect()
            await asyncio.sleep(0.01)  # The driver aborts if the destroyed event is polled.
            self.gpu.release()

        run(main())


if __name__ == "__main__":
    unittest.main()
