"""The simulated GPU, through pyopencl and through stand-ins for PyTorch's and CuPy's objects."""

import ctypes
import os

os.environ["OCL_ICD_VENDORS"] = os.environ["SIMGPU_PATH"]
os.environ["HYWAIT_SIMGPU"] = "devices=2"

import numpy
import pyopencl

MS = 1_000_000
LONG_S = 60  # Only a failing test waits this long.
SOURCE = """
kernel void busy(global uint *out, uint ticks) {}
kernel void failing(global uint *out, uint ticks, int status) {}
"""


class OpenCL:
    failure = pyopencl.status_code.OUT_OF_RESOURCES

    def __init__(self):
        self.context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
        self.program = pyopencl.Program(self.context, SOURCE).build()
        self.buffer = pyopencl.Buffer(self.context, pyopencl.mem_flags.READ_WRITE, 4)
        self.gates = []

    def stream(self):
        return pyopencl.CommandQueue(self.context)

    def run(self, stream, ns):
        return self.program.busy(stream, (1,), None, self.buffer, numpy.uint32(ns))

    def fail(self, stream):
        arguments = self.buffer, numpy.uint32(MS), numpy.int32(self.failure)
        return self.program.failing(stream, (1,), None, *arguments)

    def hold(self, stream):
        """An event that stays pending until release."""
        self.gates.append(pyopencl.UserEvent(self.context))
        return pyopencl.enqueue_barrier(stream, self.gates[-1:])

    def release(self):
        while self.gates:
            self.gates.pop().set_status(0)

    def has_ended(self, event):
        return event.command_execution_status == 0

    close = release


libcuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    code = getattr(libcuda, name)(*arguments)
    assert code == 0, f"{name} gave {code}"


def create(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


class Handle:
    def __init__(self, handle):
        self._as_parameter_ = handle


class CudaEvent(Handle):
    """The simulated driver aborts if an event is used after this has destroyed it."""

    def __del__(self):
        if self._as_parameter_:
            libcuda.cuEventDestroy_v2(self)


address = property(lambda self: self._as_parameter_.value or 0)


class TorchEvent(CudaEvent):
    cuda_event = address


class TorchStream(Handle):
    cuda_stream = address
    device_index = 0
    wait_event = None


class CuPyEvent(CudaEvent):
    ptr = address
    record = done = None


class CuPyStream(Handle):
    ptr = address
    device_id = 0
    record = done = wait_event = None


class ProtocolStream(Handle):
    def __cuda_stream__(self):
        return 0, self._as_parameter_.value


class Torch:
    Event, Stream = TorchEvent, TorchStream
    failure = -719  # CUDA_ERROR_LAUNCH_FAILED

    def __init__(self, device=0):
        call("cuInit", 0)
        self.device = device
        call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", device))
        self.module = create("cuModuleLoadData", b"simulated")
        self.buffer = create("cuMemAlloc_v2", ctypes.c_size_t(4))
        self.gate = create("cuMemAllocHost_v2", ctypes.c_size_t(4))
        self.released = ctypes.c_uint32.from_address(self.gate.value)
        self.released.value = 0

    def stream(self):
        return self.Stream(create("cuStreamCreate", 1))

    def record(self, stream):
        event = self.Event(create("cuEventCreate", 2))
        call("cuEventRecord", event, stream)
        return event

    def launch(self, stream, name, *values):
        function = create("cuModuleGetFunction", self.module, name)
        values = [self.buffer, *map(ctypes.c_int32, values)]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, stream, pointers, None)
        return self.record(stream)

    def run(self, stream, ns):
        return self.launch(stream, b"busy", ns)

    def fail(self, stream):
        return self.launch(stream, b"failing", 200 * MS, -5)

    def hold(self, stream):
        call("cuStreamWaitValue32_v2", stream, self.gate, self.released.value + 1, 0)
        return self.record(stream)

    def release(self):
        self.released.value += 1

    def has_ended(self, event):
        return libcuda.cuEventQuery(event) == 0

    close = release


class CuPy(Torch):
    Event, Stream = CuPyEvent, CuPyStream
