"""A wait borrows Python's wakeup descriptor, but Python does not reveal how that was set."""

import functools
import signal

from . import _native

_set_wakeup_fd = signal.set_wakeup_fd


@functools.wraps(_set_wakeup_fd)
def _set_and_note(fd: int, /, *, warn_on_full_buffer: bool = True) -> int:
    replaced = _set_wakeup_fd(fd, warn_on_full_buffer=warn_on_full_buffer)
    _native.note_quiet_fd(-1 if warn_on_full_buffer else fd)
    return replaced


def follow_settings() -> None:
    signal.set_wakeup_fd = _set_and_note
