"""Waiting for events. A CUDA event that was never recorded counts as ended, as it does in CUDA."""

from collections.abc import Iterable

from . import _native, _port
from ._errors import failed_work
from ._handles import Event, event_handle


def wait(event: Event, timeout: float | None = None, *, policy: str | None = None) -> None:
    """Waits until the event has ended.

    Raises TimeoutError after `timeout` seconds, and DeviceError if the work failed. A `policy`
    replaces that of the event's queue for this wait.
    """
    cuda, handle = event_handle(event)
    if handle and (status := _native.wait(cuda, handle, timeout, policy)):
        raise failed_work(cuda, status)


def wait_any(
    events: Iterable[Event], timeout: float | None = None, *, policy: str | None = None
) -> int:
    """Waits until one of the events has ended, and returns its index. Otherwise like wait."""
    kept = tuple(events)
    if not kept:
        raise ValueError("the list of events is empty")
    cuda, handles = _handles_of(kept)
    if 0 in handles:
        return handles.index(0)
    index, status = _native.wait_any(cuda, handles, timeout, policy)
    if status:
        raise failed_work(cuda, status, index)
    return index


def wait_all(
    events: Iterable[Event], timeout: float | None = None, *, policy: str | None = None
) -> None:
    """Waits until all of the events have ended, even if one fails. Otherwise like wait."""
    kept = tuple(events)
    cuda, handles = _handles_of(kept)
    if recorded := [handle for handle in handles if handle]:
        index, status = _native.wait_all(cuda, recorded, timeout, policy)
        if status:
            raise failed_work(cuda, status, handles.index(recorded[index]))


async def wait_async(event: Event) -> None:
    """Awaits the event in asyncio. Cancelling ends the wait, but not the work."""
    cuda, handle = event_handle(event)
    if handle:
        await _port.completion(event, cuda, handle)


def _handles_of(events: tuple[Event, ...]) -> tuple[bool, list[int]]:
    found = [event_handle(event) for event in events]
    apis = {cuda for cuda, _ in found}
    if len(apis) > 1:
        raise ValueError("one wait cannot take both OpenCL and CUDA events")
    return True in apis, [handle for _, handle in found]
