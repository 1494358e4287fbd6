"""Finding the driver's handle in another package's object, without importing that package."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any, Protocol

from ._errors import DeviceError


class OpenCLObject(Protocol):
    @property
    def int_ptr(self) -> int: ...


class CuPyObject(Protocol):
    @property
    def ptr(self) -> int: ...


class TorchEvent(Protocol):
    @property
    def cuda_event(self) -> int: ...


class TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class CudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


Event = OpenCLObject | TorchEvent | CuPyObject
Stream = OpenCLObject | TorchStream | CuPyObject | CudaStream


def _refuse(thing: object, wanted: str) -> TypeError:
    kind = type(thing)
    return TypeError(f"expected {wanted}, not {kind.__module__}.{kind.__qualname__}")


# Buffers have int_ptr and ptr too, and a driver would crash on one. So each test also asks the
# class for something that only an event, or only a queue, has.
def event_handle(event: Any) -> tuple[bool, int]:
    """Whether the event is CUDA's, and its handle. PyTorch's has none until it is recorded."""
    attribute = _event_attribute(event.__class__)
    try:
        return attribute != "int_ptr", getattr(event, attribute)
    except AttributeError:
        wanted = "an event of pyopencl, PyTorch or CuPy"
        if hasattr(event, "wait_event") or hasattr(event, "finish"):
            wanted += " (for a queue or stream, use hywait.attach and then finish)"
        raise _refuse(event, wanted) from None


@functools.lru_cache
def _event_attribute(kind: type) -> str:
    if hasattr(kind, "command_execution_status"):
        return "int_ptr"
    if hasattr(kind, "record") and hasattr(kind, "done") and not hasattr(kind, "wait_event"):
        return "ptr"
    return "cuda_event"


def stream_handle(stream: Any) -> tuple[bool, int]:
    """Whether it is a CUDA stream rather than an OpenCL queue, and its handle."""
    if hasattr(stream, "finish") and hasattr(stream, "int_ptr"):
        return False, stream.int_ptr
    if hasattr(stream, "cuda_stream"):
        return True, stream.cuda_stream
    if hasattr(stream, "wait_event") and hasattr(stream, "ptr"):
        return True, stream.ptr
    if hasattr(stream, "__cuda_stream__"):
        return True, stream.__cuda_stream__()[1]
    raise _refuse(stream, "a queue of pyopencl, or a CUDA stream")


@contextlib.contextmanager
def device_of(stream: object) -> Iterator[None]:
    """Makes the stream's device current, as every device's default stream has the same handle."""
    ordinal = getattr(stream, "device_index", getattr(stream, "device_id", -1))
    if ordinal < 0:
        yield
        return
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    # The context stays retained, as it does by CUDA's runtime, which may not have done so yet.
    code = (
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or driver.cuCtxPushCurrent_v2(context)
    )
    if code:
        raise DeviceError(f"using device {ordinal} failed with CUDA error {code}", -code)
    try:
        yield
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
