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
    """As gridtune_argument_kind, and two that only a source tells. The extension has them too."""

    UNKNOWN = 0
    POINTER = 1
    SIGNED = 2
    UNSIGNED = 3
    FLOAT = 4
    BFLOAT = 5
    BOOL = 100
    COMPLEX = 101


class Parameter(NamedTuple):
    size: int
    kind: Kind
    element: str | None = None  # the dtype that it points to, but for the sign

    def __str__(self) -> str:
        nouns = {Kind.SIGNED: "int", Kind.UNSIGNED: "uint", Kind.FLOAT: "float"}
        if self.kind in nouns:
            return f"{nouns[self.kind]}{8 * self.size}"
        names = {Kind.POINTER: "pointer", Kind.BFLOAT: "bfloat16", Kind.BOOL: "bool"}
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
    if parameter.kind == Kind.FLOAT and parameter.size in FLOAT_FORMATS:
        return struct.pack(FLOAT_FORMATS[parameter.size], value)
    raise parameter.refuse(f"the float {value}")


def pack_integer(value: int, parameter: Parameter) -> bytes:
    size, kind, _ = parameter
    if kind in (Kind.FLOAT, Kind.BFLOAT):
        return pack_float(float(value), parameter)
    if kind not in (Kind.SIGNED, Kind.UNSIGNED, Kind.BOOL):
        raise parameter.refuse(f"the integer {value}")
    if kind == Kind.BOOL and value not in (0, 1):
        raise OverflowError
    return value.to_bytes(size, "little", signed=kind == Kind.SIGNED)


def pack_number(value: numbers.Complex, parameter: Parameter) -> bytes:
    if isinstance(value, numbers.Integral):
        return pack_integer(int(value), parameter)
    if isinstance(value, numbers.Real):
        return pack_float(float(value), parameter)
    if parameter.kind != Kind.COMPLEX:
        raise parameter.refuse(f"the complex number {value}")
    part = Parameter(parameter.size // 2, Kind.FLOAT)
    return pack_float(complex(value).real, part) + pack_float(complex(value).imag, part)


def bytes_of(value: Foreign) -> bytes | None:
    """Those of a struct, or of a scalar that has a size. None for a number of Python's own."""
    if isinstance(value, bytes | ctypes.Structure | ctypes._SimpleCData):
        return bytes(value)
    if hasattr(value, "__array_interface__") and (value.ndim == 0 or value.dtype.names):
        if not value.dtype.isnative:
            raise TypeError("this value's bytes are in another order than the GPU's")
        return bytes(value.tobytes())
    if hasattr(value, "__array_interface__") or isinstance(value, list | bytearray | memoryview):
        raise TypeError(f"this {type(value).__name__} is in host memory; copy it to the GPU")
    if isinstance(value, numbers.Complex):
        return None
    raise TypeError(f"a kernel cannot take a {type(value).__name__}")


def number_in(value: Foreign) -> numbers.Complex | None:
    if isinstance(value, numbers.Real):
        _native.readers[type(value)] = int if isinstance(value, numbers.Integral) else float
    elif isinstance(value, ctypes._SimpleCData):
        value = value.value
    elif getattr(value, "ndim", None) == 0:
        value = value.item()
    return value if isinstance(value, numbers.Complex) else None


def pack_untyped(value: object, packed: bytes | None, parameter: Parameter) -> bytes:
    """The bytes go as they are, so the value must say what they are."""
    if isinstance(value, bool):
        packed = bytes([value])
    if packed is None and parameter.size in (1, 2, 4, 8, 16):
        raise TypeError(
            f"{value} could be an integer or a float, and the kernel tells only that it takes "
            f"{parameter}; give wrap its name= and source=, or pass a value with the kernel's "
            "type, such as numpy.float32(2) or ctypes.c_int(2)"
        )
    if packed is None or len(packed) != parameter.size:
        raise parameter.refuse(f"a value of {len(packed)} bytes" if packed else repr(value))
    return packed


def pack(value: Foreign, parameter: Parameter) -> bytes:
    if value is None:
        if not parameter.may_be_pointer():
            raise parameter.refuse("None")
        return bytes(8)
    packed, number = bytes_of(value), number_in(value)
    if (
        isinstance(value, bytes)
        or parameter.kind == Kind.UNKNOWN
        or (parameter.kind == Kind.COMPLEX and number is None)
        or (parameter.kind == Kind.POINTER and isinstance(value, ctypes.c_void_p))
    ):
        return pack_untyped(value, packed, parameter)
    if number is None:
        raise parameter.refuse(f"a {type(value).__name__}")
    try:
        return pack_number(number, parameter)
    except OverflowError:
        raise OverflowError(f"{number} does not fit in {parameter}") from None
