"""Attached queues and streams."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

from . import _native, _port
from ._events import wait_async
from ._handles import Event, Stream, device_of, event_handle, stream_handle
from ._stats import Budget, Stats

# A queue stays attached until it is detached, and a CUDA stream must live as long.
_attached: set[Queue] = set()


def attach(stream: Stream, policy: str | None = None) -> Queue:
    """Gives an OpenCL queue or a CUDA stream a policy, such as "balanced,max-late=50us".

    None means the environment's HYWAIT_POLICY, or else "balanced".
    """
    return Queue(stream, policy)


class Queue:
    """An attached OpenCL queue or CUDA stream. A `with` block detaches it at its end."""

    __module__ = "hywait"

    def __init__(self, stream: Stream, policy: str | None = None) -> None:
        self._stream = stream
        self._cuda, handle = stream_handle(stream)
        with device_of(stream) if self._cuda else contextlib.nullcontext():
            self._attachment = _native.attach(self._cuda, handle, policy)
        _attached.add(self)

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()

    def detach(self) -> None:
        """Ends the use of this object. Waits in progress run to their end."""
        handle, self._attachment = self._attachment, 0
        _native.detach(handle)
        _attached.discard(self)

    def set_policy(self, policy: str) -> None:
        """Changes the policy, also for waits in progress."""
        _native.set_policy(self._handle(), policy)

    def name_work(self, name: str, event: Event | None = None, *, size: int = 0) -> None:
        """Names what was just enqueued. Work of one name and size is expected to take alike times.

        Give its event if you will wait for that. The size is in any unit that the time grows with.
        """
        cuda, handle = (self._cuda, 0) if event is None else event_handle(event)
        if cuda != self._cuda:
            raise ValueError("the event and the queue belong to different GPU APIs")
        _native.name_work(cuda, self._handle(), handle, name, size)

    def finish(self, timeout: float | None = None, *, policy: str | None = None) -> None:
        """Waits for all that has been enqueued. Otherwise like hywait.wait."""
        _native.finish(self._handle(), timeout, policy)

    async def finish_async(self) -> None:
        """Awaits all that has been enqueued when this starts to run."""
        handle = self._handle()
        if self._cuda:
            await _port.completion(self, True, handle, whole_queue=True)
        else:
            import pyopencl

            await wait_async(pyopencl.enqueue_marker(self._stream))

    def stats(self) -> Stats:
        """Totals for the whole queue."""
        return _to_stats(_native.stats(self._handle()))

    def work_stats(self) -> list[Stats]:
        """Totals for each name under which work was waited for."""
        found = (_native.stats(self._handle(), index) for index in itertools.count())
        return [_to_stats(fields) for fields in itertools.takewhile(bool, found)]

    def _handle(self) -> int:
        if not self._attachment:
            raise ValueError("the queue has been detached")
        return self._attachment


def _to_stats(fields: dict[str, Any]) -> Stats:
    fields["unmet_budgets"] = Budget(fields["unmet_budgets"])
    return Stats(**fields)
