"""Checks array arguments, and describes those that a kernel writes."""

import math
from typing import NamedTuple

from ._frameworks import Array, dense_strides, dtype_name
from ._native import Marked

# The gridtune_type that each dtype is compared as, and its size.
TYPES = {
    "bool": (2, 1),
    "int8": (1, 1),
    "uint8": (2, 1),
    "int16": (3, 2),
    "uint16": (4, 2),
    "int32": (5, 4),
    "uint32": (6, 4),
    "int64": (7, 8),
    "uint64": (8, 8),
    "float16": (9, 2),
    "bfloat16": (10, 2),
    "float32": (11, 4),
    "float64": (12, 8),
    "complex32": (9, 2),
    "complex64": (11, 4),
    "complex128": (12, 8),
}


class Buffer(NamedTuple):
    """Fields of gridtune_buffer, as the extension reads them."""

    address: int
    elements: int
    rows: int
    pitch: int
    type: int
    role: int
    tolerance: float


def is_contiguous(array: Array) -> bool:
    dense = dense_strides(array.shape, array.item_size)
    sides = zip(array.shape, array.strides, dense, strict=True)
    return 0 in array.shape or all(count == 1 or stride == step for count, stride, step in sides)


def check(array: Array, device: int, is_strided: bool) -> None:
    if array.device is not None and array.device < 0:
        raise TypeError("this array is in host memory; copy it to the GPU")
    if array.device not in (None, device):
        raise ValueError(f"this array is on GPU {array.device}, but the kernel is on GPU {device}")
    if not is_strided and not is_contiguous(array):
        raise ValueError(
            "this view is not contiguous, and a kernel gets only its address; pass a contiguous "
            "copy, or gridtune.strided(view) if the kernel knows its strides"
        )


def check_elements(dtype: str, wanted: str | None) -> None:
    """Bytes may hold anything, and an integer may stand for the bits of a float of its size."""
    if wanted is None or dtype not in TYPES or TYPES[dtype][1] == 1:
        return
    is_alike = (
        TYPES[dtype][1] == TYPES[wanted][1] if "int" in wanted else TYPES[dtype] == TYPES[wanted]
    )
    if not is_alike:
        raise TypeError(
            f"an array of {dtype} was given, but the kernel takes a pointer to {wanted}; convert "
            "it, or pass a view of that type"
        )


def rows_of(array: Array) -> tuple[int, int, int, int]:
    """The view's memory as the lowest address, the bytes in a row, the rows and their pitch."""
    address, width, rows, pitch = array.address, array.item_size, 0, 0
    if math.prod(array.shape) == 0:
        return address, 0, 0, 0
    sides = [side for side in zip(array.strides, array.shape, strict=True) if side[1] > 1]
    address += sum(stride * (count - 1) for stride, count in sides if stride < 0)
    for stride, count in sorted((abs(stride), count) for stride, count in sides):
        if not rows and stride == width:
            width *= count
        elif not rows and stride > width:
            rows, pitch = count, stride
        elif rows and stride == rows * pitch:
            rows *= count
        else:
            raise ValueError(
                "a view that the kernel writes must be evenly spaced rows that do not overlap; "
                f"this has shape {array.shape} and strides {array.strides}"
            )
    return address, width, rows, pitch


def buffer_of(array: Array, mark: Marked) -> Buffer:
    """Elements of an unknown type, such as structs, must match byte for byte."""
    if array.is_read_only:
        raise ValueError("this array is read-only, so the kernel must not write it; pass a copy")
    dtype = array.dtype if mark.dtype is None else dtype_name(mark.dtype)
    if mark.dtype is not None and dtype not in TYPES:
        raise ValueError(f"dtype must be one of {', '.join(TYPES)}, not {dtype!r}")
    element_type, size = TYPES[dtype if dtype in TYPES else "uint8"]
    address, width, rows, pitch = rows_of(array)
    if width % size:
        raise ValueError(f"{width} bytes are not a whole number of {dtype}")
    return Buffer(address, width // size, rows, pitch, element_type, mark.role, mark.tolerance)
