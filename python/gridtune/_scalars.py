"""Checks numbers and structs, and packs them as a kernel's parameters take them."""

import ctypes
import enum
import math
import numbers
import operator
import struct
from typing import NamedTuple, SupportsIndex

from . import _native
from ._frameworks import Foreign


class Kind(enum.IntEnum):
    """As gridtune_argument_kind."""

    UNKNOWN = 0
    POINTER = 1
    SIGNED = 2
    UNSIGNED = 3
    FLOAT = 4
    BFLOAT = 5


class Parameter(NamedTuple):
    size: int
    kind: Kind

    def __str__(self) -> str:
        nouns = {Kind.SIGNED: "int", Kind.UNSIGNED: "uint", Kind.FLOAT: "float"}
        if self.kind in nouns:
            return f"{nouns[self.kind]}{8 * self.size}"
        names = {Kind.POINTER: "pointer", Kind.BFLOAT: "bfloat16"}
        return names.get(self.kind, f"{self.size} bytes")

    def refuse(self, what: str) -> TypeError:
        return TypeError(f"{what} was given, but the kernel takes: {self}")

    def may_be_pointer(self) -> bool:
        return self.size == 8 and self.kind in (Kind.POINTER, Kind.UNKNOWN)


FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def integer(what: str, value: SupportsIndex, least: int, most: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        raise ValueError(f"{what} must be from {least} to {most}, not {number}")
    return number


def pack_bfloat(value: float) -> bytes:
    """A bfloat16 is the upper half of a float32, and so has 8 significant bits."""
    if math.isfinite(value) and value != 0:
        unit = 2.0 ** max(math.frexp(value)[1] - 8, -133)
        value = math.copysign(round(value / unit) * unit, value)
    return struct.pack("<f", value)[2:]


def pack_float(value: float, parameter: Parameter) -> bytes:
    if parameter.kind == Kind.BFLOAT:
        return pack_bfloat(value)
    if parameter.kind in (Kind.FLOAT, Kind.UNKNOWN) and parameter.size in FLOAT_FORMATS:
        return struct.pack(FLOAT_FORMATS[parameter.size], value)
    raise parameter.refuse(f"the float {value}")


def pack_integer(value: int, parameter: Parameter) -> bytes:
    size, kind = parameter
    if kind in (Kind.FLOAT, Kind.BFLOAT):
        return pack_float(float(value), parameter)
    if kind == Kind.POINTER or (kind == Kind.UNKNOWN and size not in (1, 2, 4, 8)):
        raise parameter.refuse(f"the integer {value}")
    is_signed = kind == Kind.SIGNED or (kind == Kind.UNKNOWN and value < 0)
    return value.to_bytes(size, "little", signed=is_signed)


def bytes_of(value: Foreign) -> bytes:
    """The bytes of a struct, or of a scalar whose type Python lacks."""
    if isinstance(value, bytes | ctypes.Structure | ctypes._SimpleCData):
        return bytes(value)
    if hasattr(value, "__array_interface__") and (value.ndim == 0 or value.dtype.names):
        return bytes(value.tobytes())
    if hasattr(value, "__array_interface__") or isinstance(value, list | bytearray | memoryview):
        raise TypeError(f"this {type(value).__name__} is in host memory; copy it to the GPU")
    raise TypeError(f"a kernel cannot take a {type(value).__name__}")


def pack(value: Foreign, parameter: Parameter) -> bytes:
    if value is None:
        if not parameter.may_be_pointer():
            raise parameter.refuse("None")
        return bytes(8)
    try:
        if isinstance(value, numbers.Integral):
            _native.readers[type(value)] = int
            return pack_integer(int(value), parameter)
        if isinstance(value, numbers.Real):
            _native.readers[type(value)] = float
            return pack_float(float(value), parameter)
    except OverflowError:
        raise OverflowError(f"{value} does not fit in {parameter}") from None
    if isinstance(value, numbers.Complex) and parameter in ((8, Kind.UNKNOWN), (16, Kind.UNKNOWN)):
        part = Parameter(parameter.size // 2, Kind.FLOAT)
        return pack(value.real, part) + pack(value.imag, part)
    packed = bytes_of(value)
    if len(packed) != parameter.size:
        raise parameter.refuse(f"a value of {len(packed)} bytes")
    return packed
