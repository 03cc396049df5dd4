"""The scripted driver, and as much of CuPy, PyTorch and cuda.core as gridtune touches.

Device memory is the host's, so each array here wraps one of NumPy's.
"""

import contextlib
import ctypes
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy
from gridtune._frameworks import Foreign

BUILD = os.environ["GRIDTUNE_BUILD"]
os.environ["STAND_IN_SCRIPT"] = f"{BUILD}/tests/scripts/python.so"

# gridtune finds the driver that is loaded already.
driver = ctypes.CDLL(f"{BUILD}/tests/driver/libcuda.so.1")
script = ctypes.CDLL(os.environ["STAND_IN_SCRIPT"])
driver.fake_stream_new.restype = script.script_kernel.restype = ctypes.c_void_p
driver.fake_end_capture.restype = ctypes.c_bool

BEST_BLOCK, WRONG_BLOCK = 64, 96
SCALE = 'extern "C" __global__ void scale(unsigned n, float factor, float *x) {}'
COUNT = 'extern "C" __global__ void count(unsigned n, unsigned stride, unsigned *x) {}'


def keywords(**given: object) -> dict[str, Any]:
    """Lets a test pass on keywords that the type checker would refuse."""
    return given


def count(what: str) -> int:
    return int(script.script_count(what.encode()))


def load(symbol: str, size: int = 0) -> int:
    return int(script.script_kernel(symbol.encode(), ctypes.c_size_t(size)))


class Stream:
    def __init__(self) -> None:
        self.ptr = driver.fake_stream_new(0)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    @contextlib.contextmanager
    def capture(self) -> Iterator[None]:
        driver.fake_begin_capture(ctypes.c_void_p(self.ptr), 0)
        try:
            yield
        finally:
            assert driver.fake_end_capture(ctypes.c_void_p(self.ptr))


class Array:
    def __init__(self, host: Foreign, device: int = 0) -> None:
        self.host, self.ordinal = host, device
        self.shape, self.nbytes = host.shape, host.nbytes

    def __getitem__(self, index: Foreign) -> Foreign:
        return type(self)(self.host[index])

    def __del__(self) -> None:
        driver.fake_synchronize()

    def get(self) -> Foreign:
        driver.fake_synchronize()
        return self.host.copy()


class CupyArray(Array):
    def __init__(self, host: Foreign, device: int = 0) -> None:
        super().__init__(host, device)
        self.data = types.SimpleNamespace(ptr=host.ctypes.data, device_id=device)
        self.dtype, self.itemsize, self.strides = host.dtype, host.itemsize, host.strides
        self.flags = host.flags


class RawKernel:
    def __init__(self, code: str, name: str, options: tuple[str, ...] = (), size: int = 0) -> None:
        self.code, self.name, self.options, self.backend = code, name, options, "nvrtc"
        self.enable_cooperative_groups = False
        self.num_regs, self.shared_size_bytes, self.max_threads_per_block = 32, 0, 1024
        self.kernel = types.SimpleNamespace(ptr=load(name, size) + 1)  # its CUfunction


class Tensor(Array):
    def __init__(self, host: Foreign, device: int = 0, bit: str = "") -> None:
        super().__init__(host, device)
        self.dtype, self.bit, self.version = f"torch.{host.dtype}", bit, 0

    def is_conj(self) -> bool:
        return self.bit == "conjugate"

    def is_neg(self) -> bool:
        return self.bit == "negative"

    def increment_version(self) -> None:
        self.version += 1

    def data_ptr(self) -> int:
        return int(self.host.ctypes.data)

    def get_device(self) -> int:
        return self.ordinal

    def is_contiguous(self) -> bool:
        return bool(self.host.flags.c_contiguous)

    def element_size(self) -> int:
        return int(self.host.itemsize)

    def stride(self) -> tuple[int, ...]:
        return tuple(stride // self.host.itemsize for stride in self.host.strides)


class TorchKernel:
    def __init__(self, symbol: str, size: int = 0) -> None:
        self.func = ctypes.c_void_p(load(symbol, size) + 1)


class CoreKernel:
    def __init__(self, symbol: str, size: int = 0) -> None:
        self.handle = load(symbol, size)


class ObjectCode:
    code = b"a cubin"
    get_kernel = CoreKernel


class CoreBuffer(Array):
    def __init__(self, host: Foreign, device: int = 0) -> None:
        super().__init__(host, device)
        self.handle, self.size = host.ctypes.data, host.nbytes
        self.device_id, self.is_device_accessible = device, device >= 0
        self.memory_resource: object = None


class ManagedMemoryResource:
    pass


class OtherArray(Array):
    """Of any other library."""

    def __init__(self, host: Foreign, **fields: object) -> None:
        super().__init__(host)
        self.fields = fields

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {**self.host.__array_interface__, **self.fields}


class Framework:
    """Its current stream and its pool."""

    def __init__(self, array: type[Array]) -> None:
        self.array, self.stream = array, Stream()
        self.lend: Callable[[int], Foreign] = self.allocate

    def allocate(self, size: int) -> Array:
        return self.array(numpy.empty(size, "uint8"))

    def empty(self, size: int, dtype: str, device: str = "") -> Foreign:
        return self.lend(size)


CUPY, TORCH = Framework(CupyArray), Framework(Tensor)
Module = types.SimpleNamespace

MODULES = {
    "cupy": Module(
        ndarray=CupyArray,
        RawKernel=RawKernel,
        empty=CUPY.empty,
        ones=lambda *args, **keywords: CupyArray(numpy.ones(*args, **keywords)),
        float32=numpy.float32,
        cuda=Module(get_current_stream=lambda device: CUPY.stream),
    ),
    "torch": Module(
        Tensor=Tensor,
        empty=TORCH.empty,
        uint8="uint8",
        autograd=Module(graph=Module(increment_version=Tensor.increment_version)),
        cuda=Module(OutOfMemoryError=MemoryError),
        _C=Module(_cuda_getCurrentRawStream=lambda device: TORCH.stream.ptr),
    ),
    "torch.cuda._utils": Module(_CudaKernel=TorchKernel),
    "cuda.core": Module(
        Kernel=CoreKernel,
        ObjectCode=ObjectCode,
        Buffer=CoreBuffer,
        ManagedMemoryResource=ManagedMemoryResource,
    ),
}
