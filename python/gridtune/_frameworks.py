"""What gridtune knows of CuPy, PyTorch and cuda.core.

None of them is imported here: whoever passes one of their objects has already done so.
"""

import math
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from . import _native

# An object of a library that is not imported, and so has no type that could be named.
Foreign = Any


class Reader(NamedTuple):
    """How to read a framework's arrays. The extension calls these at every launch, by position,
    so none of them is written in this package."""

    address: Callable[[Foreign], int]
    device: Callable[[Foreign], int]  # negative on the host
    is_contiguous: Callable[[Foreign], bool]
    bytes: Callable[[Foreign], int]
    current_stream: Callable[[int], Foreign]  # of a device
    stream_handle: Callable[[Foreign], int]  # of such a stream
    allocate: Callable[[int, int], Foreign]  # bytes on a device; None if the pool has no room
    dtype: Callable[[Foreign], object] = attrgetter("dtype")

    # Whether its memory holds the conjugates or the negatives of its values.
    is_conjugate: Callable[[Foreign], bool] | None = None
    is_negative: Callable[[Foreign], bool] | None = None
    note_write: Callable[[Foreign], None] | None = None

    def stream(self, device: int) -> int:
        return self.stream_handle(self.current_stream(device))


class Array(NamedTuple):
    address: int
    device: int | None  # None if it does not say
    dtype: str
    item_size: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    reader: Reader | None = None
    stream: int | None = None  # that it was last used on, if it has no reader and says so
    is_read_only: bool = False


def cupy_reader() -> Reader:
    cupy = sys.modules["cupy"]

    def allocate(size: int, device: int) -> Foreign:
        try:
            return cupy.empty(size, "uint8")
        except MemoryError:
            return None

    # The public `flags` makes an object each time.
    contiguous = "_c_contiguous" if hasattr(cupy.ndarray, "_c_contiguous") else "flags.c_contiguous"
    return Reader(
        attrgetter("data.ptr"),
        attrgetter("data.device_id"),
        attrgetter(contiguous),
        attrgetter("nbytes"),
        cupy.cuda.get_current_stream,
        attrgetter("ptr"),
        allocate,
    )


def torch_reader() -> Reader:
    torch = sys.modules["torch"]

    def allocate(size: int, device: int) -> Foreign:
        try:
            return torch.empty(size, dtype=torch.uint8, device=f"cuda:{device}")
        except torch.cuda.OutOfMemoryError:
            return None

    # The public function takes longer than a launch.
    raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return Reader(
        torch.Tensor.data_ptr,
        torch.Tensor.get_device,
        torch.Tensor.is_contiguous,
        attrgetter("nbytes"),
        raw_stream or torch.cuda.current_stream,
        int if raw_stream else attrgetter("cuda_stream"),
        allocate,
        is_conjugate=torch.Tensor.is_conj,
        is_negative=torch.Tensor.is_neg,
        # Autograd then refuses a saved tensor that a kernel has changed, as after any other write.
        note_write=getattr(torch.autograd.graph, "increment_version", None),
    )


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def reader_of(value: object, make: Callable[[], Reader]) -> Reader:
    reader = _native.readers.get(type(value))
    if not isinstance(reader, Reader):
        reader = make()
    # A launch in progress may be using the first one.
    _native.readers.setdefault(type(value), reader)
    return reader


def note_write(value: object) -> None:
    reader = _native.readers.get(type(value))
    if isinstance(reader, Reader) and reader.note_write:
        reader.note_write(value)


def dtype_name(dtype: object) -> str:
    """Gives "float32" for that string, and for NumPy's or PyTorch's type."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def dense_strides(shape: tuple[int, ...], item_size: int) -> tuple[int, ...]:
    return tuple(item_size * math.prod(shape[i + 1 :]) for i in range(len(shape)))


def from_interface(interface: dict[str, Any]) -> Array:
    kinds = {"b": "uint", "u": "uint", "i": "int", "f": "float", "c": "complex"}
    typestr, shape = interface["typestr"], tuple(interface["shape"])
    size = int(typestr[2:].partition("[")[0])  # a time has its unit there
    if interface.get("mask") is not None:
        raise ValueError("this array has a mask, which a kernel does not get; pass it filled")
    if typestr[0] == ">" and size > 1:
        raise ValueError("this array's bytes are in another order than the GPU's")
    dtype = f"{kinds[typestr[1]]}{8 * size}" if typestr[1] in kinds else typestr
    strides = tuple(interface.get("strides") or dense_strides(shape, size))
    address, is_read_only = interface["data"]
    return Array(
        address, None, dtype, size, shape, strides, None, interface.get("stream"), is_read_only
    )


def device_of_buffer(buffer: Foreign) -> int | None:
    """Managed memory serves every GPU, whichever it prefers. Older versions lack `is_managed`."""
    if getattr(buffer, "is_managed", False) or is_instance(
        buffer.memory_resource, "cuda.core", "ManagedMemoryResource"
    ):
        return None
    return int(buffer.device_id) if buffer.is_device_accessible else -1


def array_of(value: Foreign) -> Array | None:
    """None if it is not an array of a GPU library. One in host memory has a negative device."""
    if is_instance(value, "cupy", "ndarray"):
        reader, size, strides = reader_of(value, cupy_reader), value.itemsize, value.strides
    elif is_instance(value, "torch", "Tensor"):
        reader, size = reader_of(value, torch_reader), value.element_size()
        strides = tuple(size * stride for stride in value.stride())
        if value.is_conj() or value.is_neg():
            bit, remedy = ("conjugate", "conj") if value.is_conj() else ("negative", "neg")
            raise ValueError(
                f"this tensor has the {bit} bit, so its memory does not hold its values; "
                f"pass tensor.resolve_{remedy}()"
            )
    elif is_instance(value, "cuda.core", "Buffer"):
        return Array(int(value.handle), device_of_buffer(value), "uint8", 1, (value.size,), (1,))
    elif hasattr(value, "__cuda_array_interface__"):
        return from_interface(value.__cuda_array_interface__)
    else:
        return None
    address, device = reader.address(value), reader.device(value)
    dtype, shape = dtype_name(value.dtype), tuple(value.shape)
    return Array(address, device, dtype, size, shape, strides, reader)


def stream_handle(stream: Foreign) -> Foreign:
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    # Older streams of CuPy and of PyTorch.
    return getattr(stream, "ptr", getattr(stream, "cuda_stream", stream))


class Function(NamedTuple):
    handle: int  # a CUfunction or a CUkernel
    owner: object  # keeps it loaded
    name: str | None = None
    code: object = None  # whatever tells it from other kernels of its name, if that is known
    source: str = ""
    reader: Reader | None = None
    is_cooperative: bool = False
    options: tuple[str, ...] | None = None  # of the compiler, if `source` is what it was given


def from_cupy(kernel: Foreign) -> Function:
    function = kernel.kernel
    found = Function(function.ptr, function, kernel.name, reader=cupy_reader())
    found = found._replace(is_cooperative=kernel.enable_cooperative_groups)
    if kernel.code is None:
        with open(kernel.file_path, "rb") as file:
            return found._replace(code=file.read())
    code = (kernel.code, kernel.options, kernel.backend)
    return found._replace(code=code, source=kernel.code, options=tuple(kernel.options))


def resources_of(kernel: Foreign) -> list[int]:
    """CuPy's own cache overlooks headers, so its code may be older than they are."""
    if not is_instance(kernel, "cupy", "RawKernel"):
        return []
    return [kernel.num_regs, kernel.shared_size_bytes, kernel.max_threads_per_block]


def function_of(kernel: Foreign, name: str | None) -> Function:
    if is_instance(kernel, "cupy", "RawKernel"):
        return from_cupy(kernel)
    if is_instance(kernel, "cuda.core", "Kernel"):
        return Function(int(kernel.handle), kernel)
    if is_instance(kernel, "cuda.core", "ObjectCode"):
        if name is None:
            raise TypeError("say which kernel of the ObjectCode to wrap, with name=")
        found = kernel.get_kernel(name)
        code = kernel.code if isinstance(kernel.code, bytes) else None
        return Function(int(found.handle), found, name, code)
    if is_instance(kernel, "torch.cuda._utils", "_CudaKernel"):
        # A ctypes pointer, or with cuda.bindings installed one of its handles.
        handle = getattr(kernel.func, "value", kernel.func)
        return Function(int(handle), kernel, reader=torch_reader())
    raise TypeError(
        "wrap takes CuPy's RawKernel, cuda.core's Kernel or ObjectCode, or a kernel from "
        f"torch.cuda._compile_kernel, not a {type(kernel).__name__}"
    )
