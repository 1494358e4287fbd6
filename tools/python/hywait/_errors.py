"""The library's errors as exceptions."""

import errno
from typing import NoReturn


class DeviceError(RuntimeError):
    """The work failed, or the driver refused a call."""

    __module__ = "hywait"

    def __init__(self, message: str, code: int = 0, index: int | None = None) -> None:
        super().__init__(message)
        #: OpenCL's negative error code, or minus CUDA's.
        self.code = code
        #: The failed event's place in the list, for wait_any and wait_all.
        self.index = index


def failed_work(cuda: bool, status: int, index: int | None = None) -> DeviceError:
    api, code = ("CUDA", -status) if cuda else ("OpenCL", status)
    subject = "the work" if index is None else f"event {index} of the list"
    return DeviceError(f"{subject} failed with {api} error {code}", status, index)


def raise_error(number: int, message: str, driver_code: int) -> NoReturn:
    """Called by the extension when a function of the library has failed."""
    if driver_code:
        raise DeviceError(message, driver_code)
    if number in (errno.EINVAL, errno.E2BIG, errno.EEXIST):
        raise ValueError(message)
    if number == errno.ENOMEM:
        raise MemoryError(message)
    raise OSError(number, message)  # TimeoutError, for ETIMEDOUT.
