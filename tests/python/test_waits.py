"""Blocking waits, queues, statistics and errors, alike for each kind of object."""

import ctypes
import gc
import math
import pickle
import subprocess
import sys
import threading
import time
import unittest

import gpus
from gpus import LONG_S, MS

import hywait


class Waits:
    def setUp(self):
        self.gpu = self.kind()
        self.stream = self.gpu.stream()
        self.queue = hywait.attach(self.stream, "balanced")
        self.addCleanup(self.queue.detach)
        self.addCleanup(self.gpu.close)

    def each_wait(self, event):
        yield lambda *a, **k: hywait.wait(event, *a, **k)
        yield lambda *a, **k: hywait.wait_any([event], *a, **k)
        yield lambda *a, **k: hywait.wait_all([event], *a, **k)
        yield self.queue.finish

    def test_a_wait_returns_when_the_work_has_ended(self):
        for index in range(4):
            event = self.gpu.run(self.stream, 5 * MS)
            list(self.each_wait(event))[index]()
            self.assertTrue(self.gpu.has_ended(event))

    def test_a_timeout_raises_and_the_wait_can_be_repeated(self):
        event = self.gpu.hold(self.stream)
        for wait in self.each_wait(event):
            for timeout in (0, -1, 0.01):
                started = time.monotonic()
                self.assertRaises(TimeoutError, wait, timeout)
                self.assertGreaterEqual(time.monotonic() - started, timeout)
        self.gpu.release()
        for wait in self.each_wait(event):
            for timeout in (LONG_S, math.inf, 1e300):
                wait(timeout)
        hywait.wait(event, 0)

    def test_wait_any_gives_the_index_and_wait_all_needs_all(self):
        other = self.gpu.stream()
        events = [self.gpu.hold(self.stream), self.gpu.run(other, MS)]
        self.assertEqual(hywait.wait_any(iter(events), LONG_S), 1)
        self.assertRaises(TimeoutError, hywait.wait_all, iter(events), 0.01)

    def test_other_threads_run_during_a_wait_and_can_wait_too(self):
        event = self.gpu.hold(self.stream)
        ended = []
        waiter = threading.Thread(target=lambda: ended.append(hywait.wait(event)))
        waiter.start()
        threading.Timer(0.05, self.gpu.release).start()
        hywait.wait(event, LONG_S)
        waiter.join()
        self.assertEqual(ended, [None])

    def test_statistics_follow_names_and_policies(self):
        for _ in range(3):
            event = self.gpu.run(self.stream, 20 * MS)
            self.queue.name_work("étape <1>", event, size=7)
            hywait.wait(event, policy="futex")
        self.queue.set_policy(" Power ")
        stats = self.queue.stats()
        self.assertEqual((stats.name, stats.policy, stats.waits), (None, "power", 3))
        self.assertEqual(sum(stats.chosen.values()), 3)
        self.assertGreater(stats.waited_ns, 0)
        self.assertIsInstance(stats.unmet_budgets, hywait.Budget)
        self.assertEqual([(s.name, s.waits) for s in self.queue.work_stats()], [("étape <1>", 3)])

    def test_bad_arguments_are_named(self):
        event = self.gpu.run(self.stream, MS)
        for wait in self.each_wait(event):
            self.assertRaisesRegex(ValueError, "fastest", wait, policy="fastest")
            self.assertRaisesRegex(ValueError, "not a number", wait, math.nan)
            self.assertRaises(TypeError, wait, "1s")
            self.assertRaisesRegex(TypeError, "a policy must be", wait, policy=3)
        self.assertRaisesRegex(ValueError, "fastest", self.queue.set_policy, "fastest")
        self.assertRaisesRegex(ValueError, "fastest", hywait.attach, self.gpu.stream(), "fastest")
        self.assertRaisesRegex(ValueError, "attached already", hywait.attach, self.stream)
        self.assertRaisesRegex(ValueError, "negative", self.queue.name_work, "a", size=-1)
        self.assertRaisesRegex(TypeError, "hywait.attach", hywait.wait, self.stream)
        self.assertRaisesRegex(TypeError, "expected a queue", hywait.attach, event)

    def test_a_queue_stays_attached_until_it_is_detached(self):
        stream = self.gpu.stream()
        with hywait.attach(stream) as queue:
            pass
        queue.detach()
        for use in (queue.finish, queue.stats, queue.work_stats):
            self.assertRaisesRegex(ValueError, "detached", use)
        hywait.attach(stream)
        gc.collect()
        self.assertRaisesRegex(ValueError, "attached already", hywait.attach, stream)


class OpenCLWaits(Waits, unittest.TestCase):
    kind = gpus.OpenCL

    def test_failed_work_raises(self):
        good, bad = self.gpu.run(self.stream, MS), self.gpu.fail(self.stream)
        pending = self.gpu.hold(self.gpu.stream())
        for wait, events, index in (
            (hywait.wait, bad, None),
            (hywait.wait_all, [good, bad, good], 1),
            (hywait.wait_any, [pending, bad], 1),
        ):
            with self.assertRaisesRegex(hywait.DeviceError, "OpenCL error -5") as caught:
                wait(events)
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((error.code, error.index), (self.gpu.failure, index))

    def test_what_is_no_event_never_reaches_the_driver(self):
        class Memory:
            ptr = 4096

        for thing in (None, 4096, self.gpu.buffer, self.gpu.context, Memory(), self.queue):
            self.assertRaises(TypeError, hywait.wait, thing)
            self.assertRaises(TypeError, hywait.wait_any, [thing])
            self.assertRaises(TypeError, hywait.attach, thing)

    def test_empty_lists(self):
        hywait.wait_all([])
        self.assertRaisesRegex(ValueError, "empty", hywait.wait_any, [])

    def test_warnings_go_to_standard_error(self):
        program = "import gpus, hywait; hywait.attach(gpus.OpenCL().stream())"
        command = ["env", "HYWAIT_POLICY=fastest", sys.executable, "-B", "-c", program]
        child = subprocess.run(command, cwd=sys.path[0], capture_output=True, text=True, check=True)
        self.assertRegex(child.stderr, "hywait: .*fastest")


class CuPyWaits(Waits, unittest.TestCase):
    kind = gpus.CuPy


class TorchWaits(Waits, unittest.TestCase):
    kind = gpus.Torch

    def test_an_event_that_was_never_recorded_has_ended(self):
        fresh, pending = gpus.TorchEvent(ctypes.c_void_p()), self.gpu.hold(self.stream)
        hywait.wait(fresh, 0)
        hywait.wait_all([fresh], 0)
        self.assertEqual(hywait.wait_any([pending, fresh], 0), 1)
        self.assertRaises(TimeoutError, hywait.wait_all, [fresh, pending], 0)

    def test_the_stream_protocol(self):
        stream = gpus.ProtocolStream(gpus.create("cuStreamCreate", 1))
        with hywait.attach(stream) as queue:
            self.gpu.hold(stream)
            self.assertRaises(TimeoutError, queue.finish, 0.01)

    def test_a_default_stream_is_that_of_its_own_device(self):
        second, default = gpus.Torch(device=1), gpus.TorchStream(ctypes.c_void_p())
        self.addCleanup(second.close)
        default.device_index = 1
        second.hold(default)
        first = gpus.create("cuDevicePrimaryCtxRetain", 0)
        gpus.call("cuCtxSetCurrent", first)
        with hywait.attach(default) as queue:
            self.assertRaises(TimeoutError, queue.finish, 0.01)
        self.assertEqual(gpus.create("cuCtxGetCurrent").value, first.value)

    def test_two_apis_do_not_mix(self):
        opencl = gpus.OpenCL()
        events = [opencl.run(opencl.stream(), MS), self.gpu.run(self.stream, MS)]
        self.assertRaisesRegex(ValueError, "both", hywait.wait_any, events)
        self.assertRaisesRegex(ValueError, "different", self.queue.name_work, "a", events[0])

    def test_failed_work_raises(self):
        """A failure lasts as long as its context, so that is one of this test's own."""
        gpus.create("cuCtxCreate_v2", 0, 0)
        self.gpu.module = gpus.create("cuModuleLoadData", b"simulated")
        self.gpu.buffer = gpus.create("cuMemAlloc_v2", ctypes.c_size_t(4))
        stream = gpus.ProtocolStream(gpus.create("cuStreamCreate", 1))
        with hywait.attach(stream) as self.queue:
            event = self.gpu.fail(stream)
            for wait in reversed(list(self.each_wait(event))):
                with self.assertRaises(hywait.DeviceError) as caught:
                    wait()
                self.assertEqual(caught.exception.code, self.gpu.failure)


if __name__ == "__main__":
    unittest.main()
