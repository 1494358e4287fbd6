"""Completions for asyncio: each event loop gets one of the library's ports."""

import asyncio
import itertools
import weakref

from . import _native
from ._errors import failed_work


class _Port:
    """Only its loop's reader keeps it alive, so it goes when the loop is closed."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.keys = itertools.count()
        self.futures: dict[int, asyncio.Future[int]] = {}
        # A CUDA event must outlive its entry, even one that is cancelled or abandoned.
        self.owners: dict[int, object] = {}
        self.handle, descriptor = _native.port_create(self.owners)
        loop.add_reader(descriptor, self.drain)

    def drain(self) -> None:
        for key, status in _native.port_drain(self.handle):
            self.owners.pop(key, None)
            future = self.futures.pop(key, None)
            if future and not future.done():
                future.set_result(status)


_ports: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[_Port]]
_ports = weakref.WeakKeyDictionary()


def _port_of(loop: asyncio.AbstractEventLoop) -> _Port:
    known = _ports.get(loop)
    port = known() if known else None
    if not port:
        port = _Port(loop)
        _ports[loop] = weakref.ref(port)
    return port


async def completion(owner: object, cuda: bool, handle: int, whole_queue: bool = False) -> None:
    """Awaits an event, or all that is on an attached CUDA stream. The owner holds the handle."""
    loop = asyncio.get_running_loop()
    port = _port_of(loop)
    key = next(port.keys)
    # Before the entry exists, as Ctrl-C may raise an exception just after.
    port.owners[key] = owner
    try:
        ticket = _native.port_add(port.handle, key, cuda, handle, whole_queue)
    except Exception:
        del port.owners[key]
        raise
    future = port.futures[key] = loop.create_future()
    try:
        status = await future
    except asyncio.CancelledError:
        _native.port_cancel(port.handle, ticket)
        raise
    if status:
        raise failed_work(cuda, status)
