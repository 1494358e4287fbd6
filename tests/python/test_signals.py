"""Signals during a wait for work that never ends by itself."""

import asyncio
import faulthandler
import os
import signal
import socket
import threading
import time
import unittest

import gpus
from gpus import LONG_S

import hywait


def later(action, *arguments):
    threading.Timer(0.05, action, arguments).start()


def send_later(number):
    later(os.kill, os.getpid(), number)


class Signals(unittest.TestCase):
    def setUp(self):
        faulthandler.dump_traceback_later(LONG_S / 2, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        self.gpu = gpus.OpenCL()
        self.addCleanup(self.gpu.close)
        stream = self.gpu.stream()
        self.queue = hywait.attach(stream, "futex,max-sleep=60s")
        self.addCleanup(self.queue.detach)
        self.event = self.gpu.hold(stream)
        self.handle(signal.SIGINT, signal.default_int_handler)

    def handle(self, number, handler):
        self.addCleanup(signal.signal, number, signal.signal(number, handler))

    def assert_interrupted(self, wait, *arguments, send=send_later):
        with self.assertRaises(KeyboardInterrupt):
            send(signal.SIGINT)
            wait(*arguments)

    def test_ctrl_c_ends_each_wait(self):
        for policy in ("futex", "spin", "uring", "balanced", "native"):
            self.queue.set_policy(policy)
            self.assert_interrupted(hywait.wait, self.event)
            self.assert_interrupted(hywait.wait_any, [self.event])
            self.assert_interrupted(hywait.wait_all, [self.event], LONG_S)
            self.assert_interrupted(self.queue.finish)
        self.gpu.release()
        self.queue.finish()

    def test_another_thread_may_take_the_signal(self):
        self.assert_interrupted(
            hywait.wait, self.event, send=lambda number: later(signal.raise_signal, number)
        )

    def test_a_wait_without_signals_is_one_wait(self):
        self.assertRaises(TimeoutError, hywait.wait, self.event, 0.3)
        self.assertEqual(self.queue.stats().waits, 1)

    def test_a_handler_runs_during_the_wait_which_then_goes_on(self):
        def handler(*_):
            self.assertRaises(TimeoutError, hywait.wait, self.event, 0.001)
            later(self.gpu.release)

        self.queue.set_policy("balanced")
        self.handle(signal.SIGTERM, handler)
        send_later(signal.SIGTERM)
        hywait.wait(self.event)
        self.assertTrue(self.gpu.has_ended(self.event))
        self.assertIs(signal.getsignal(signal.SIGTERM), handler)

    def test_a_storm_of_signals_neither_shortens_nor_restarts_a_timeout(self):
        self.handle(signal.SIGALRM, lambda *_: None)
        self.addCleanup(signal.setitimer, signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
        started = time.monotonic()
        self.assertRaises(TimeoutError, hywait.wait, self.event, 0.2)
        self.assertGreaterEqual(time.monotonic() - started, 0.2)

    def test_no_signal_is_lost_at_the_start_of_a_wait(self):
        self.handle(signal.SIGALRM, signal.default_int_handler)
        for delay_us in list(range(1, 50)) * 20:
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay_us / 1e6)
                hywait.wait(self.event)
        self.assertEqual(signal.set_wakeup_fd(-1), -1)

    def test_the_wakeup_descriptor_is_given_back_with_each_signal(self):
        reader, writer = socket.socketpair()
        with reader, writer:
            writer.setblocking(False)
            signal.set_wakeup_fd(writer.fileno())
            self.assert_interrupted(hywait.wait, self.event)
            self.assertEqual(signal.set_wakeup_fd(-1), writer.fileno())
            self.assertEqual(list(reader.recv(8, socket.MSG_DONTWAIT)), [signal.SIGINT])

    def test_an_event_loop_gets_the_signal_that_came_during_a_wait(self):
        async def main():
            seen = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, seen.set)
            send_later(signal.SIGUSR1)
            self.assertRaises(TimeoutError, hywait.wait, self.event, 0.3)
            await seen.wait()

        asyncio.run(main())

    def test_a_signal_leaves_the_waits_of_other_threads_alone(self):
        ended = []
        waiter = threading.Thread(target=lambda: ended.append(hywait.wait(self.event)))
        waiter.start()
        self.assert_interrupted(hywait.wait, self.event)
        self.assertEqual(ended, [])
        self.gpu.release()
        self.queue.set_policy("balanced")
        waiter.join()
        self.assertEqual(ended, [None])

    def test_a_child_that_was_forked_during_a_wait_has_its_own_signals(self):
        def fork():
            if child := os.fork():
                codes.append(os.waitpid(child, 0)[1])
                os.kill(os.getpid(), signal.SIGINT)
                return
            try:
                self.assertEqual(signal.set_wakeup_fd(-1), -1)
                self.assert_interrupted(hywait.wait, gate, LONG_S / 4)
                os._exit(0)
            finally:
                os._exit(1)

        codes, gate = [], self.gpu.gates[0]
        self.assert_interrupted(hywait.wait, self.event, send=lambda _: later(fork))
        self.assertEqual(codes, [0])


if __name__ == "__main__":
    unittest.main()
