"""What a kernel receives, and what is refused. The extension reads a call by itself once the size
has been tuned and the types are known, so each case is tried before and after that."""

import ctypes
import struct
from collections.abc import Callable

import gridtune
import numpy
import pytest
import stand_ins
from gridtune import _buffers, _declaration, _frameworks
from gridtune._frameworks import Foreign
from gridtune._scalars import Kind
from stand_ins import COUNT, SCALE, CoreBuffer, CoreKernel, CupyArray, OtherArray, RawKernel, Tensor

N = 1000
ALIASES = """
typedef float real;
using Scale = const real;
#define COUNT unsigned long
enum class Side { LEFT, RIGHT };
#ifdef WHOLE
typedef int Either;
#else
typedef float Either;
#endif"""


class Pair(ctypes.Structure):
    _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_double)]


@pytest.fixture(autouse=True)
def one_stream(monkeypatch: pytest.MonkeyPatch) -> None:
    """The extension leaves arrays on two streams to Python."""
    monkeypatch.setattr(stand_ins.TORCH, "stream", stand_ins.CUPY.stream)


def echo_kernel(declared: str, size: int) -> gridtune.Kernel:
    gridtune.configure(mode="off")
    source = f'{ALIASES}\nextern "C" __global__ void echo(char *out, {declared} value) {{}}'
    return gridtune.wrap(RawKernel(source, "echo", size=size), block=32)


def ones(dtype: str = "float32", shape: Foreign = N) -> Foreign:
    return numpy.ones(shape, dtype)


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        ("int", -(2**31), struct.pack("i", -(2**31))),
        ("int", numpy.int64(7), struct.pack("i", 7)),
        ("unsigned", 2**32 - 1, b"\xff" * 4),
        ("size_t", 2**64 - 1, b"\xff" * 8),
        ("long long", -(2**63), struct.pack("q", -(2**63))),
        ("signed char", -128, b"\x80"),
        ("bool", True, b"\1"),
        ("bool", numpy.True_, b"\1"),
        ("float", 2, struct.pack("f", 2)),
        ("float", 0.1, struct.pack("f", 0.1)),
        ("float", float("inf"), struct.pack("f", float("inf"))),
        ("double", numpy.float32(0.5), struct.pack("d", 0.5)),
        ("__half", 1.5, b"\x00\x3e"),
        ("__nv_bfloat16", 1.01171875, b"\x82\x3f"),  # a tie, which rounds to even
        ("__nv_bfloat16", -2, b"\x00\xc0"),
        ("const float *", None, bytes(8)),
        ("const float *", ctypes.c_void_p(64), struct.pack("P", 64)),
        ("Index", numpy.int32(-1), b"\xff" * 4),
        ("Index", numpy.uint32(2**32 - 1), b"\xff" * 4),
        ("Real", numpy.float64(2), struct.pack("d", 2)),
        ("Real", ctypes.c_float(2), struct.pack("f", 2)),
        ("Real", numpy.float16(1.5), b"\x00\x3e"),
        ("Flag", True, b"\1"),
        ("real", 2, struct.pack("f", 2)),
        ("Scale", 2, struct.pack("f", 2)),
        ("COUNT", 2, struct.pack("Q", 2)),
        ("Side", 1, struct.pack("i", 1)),
        ("char", 65, b"A"),
        ("float", ctypes.c_int(2), struct.pack("f", 2)),
        ("float", numpy.array(2, "int32"), struct.pack("f", 2)),
        ("double", ctypes.c_float(0.5), struct.pack("d", 0.5)),
        ("float2", numpy.array([(1, 2)], "f4,f4"), struct.pack("ff", 1, 2)),
        ("complex<float>", numpy.complex128(1 + 2j), struct.pack("ff", 1, 2)),
        ("complex<float>", 1 + 2j, struct.pack("ff", 1, 2)),
        ("Pair", Pair(1, 2), struct.pack("id", 1, 2)),
        ("Triple", b"abc", b"abc"),
        ("Two", numpy.array([(1, 2)], "i2,i2"), struct.pack("hh", 1, 2)),
    ],
)
def test_scalars_are_sized_by_the_parameter(declared: str, value: object, expected: bytes) -> None:
    echo = echo_kernel(declared, len(expected))
    for _ in range(2):
        out = CupyArray(numpy.full(len(expected), 99, "uint8"))
        echo(1, gridtune.out(out), value)
        assert out.get().tobytes() == expected


@pytest.mark.parametrize(
    ("declared", "size", "value", "error", "message"),
    [
        ("int", 4, 2**31, OverflowError, "2147483648 does not fit in int32"),
        ("int", 4, numpy.int64(-(2**31) - 1), OverflowError, "does not fit in int32"),
        ("unsigned", 4, -1, OverflowError, "-1 does not fit in uint32"),
        ("size_t", 8, -1, OverflowError, "does not fit in uint64"),
        ("size_t", 8, 2**64, OverflowError, "does not fit in uint64"),
        ("bool", 1, 2, OverflowError, "2 does not fit in bool"),
        ("Index", 4, 2, TypeError, "2 could be an integer or a float"),
        ("Index", 4, 2.0, TypeError, "2.0 could be an integer or a float"),
        ("Either", 4, 2, TypeError, "give wrap its name= and source="),
        ("Real", 8, 1j, TypeError, "could be an integer or a float"),
        ("Real", 4, numpy.int64(2), TypeError, "a value of 8 bytes"),
        ("Real", 4, numpy.float64(2), TypeError, "a value of 8 bytes"),
        ("Real", 4, True, TypeError, "a value of 1 bytes"),
        ("Real", 4, numpy.array(2, ">f4"), TypeError, "another order"),
        ("int", 4, ctypes.c_float(2), TypeError, "the float 2.0 was given"),
        ("double", 8, numpy.complex64(1), TypeError, "the complex number"),
        ("float2", 8, 2.0, TypeError, "the float 2.0 was given"),
        ("float", 4, numpy.array([(1,)], [("a", "i4")]), TypeError, "the kernel takes: float32"),
        ("float *", 8, ctypes.c_double(1), TypeError, "the kernel takes: pointer"),
        ("float", 4, 1e39, OverflowError, "does not fit in float32"),
        ("half", 2, 70000, OverflowError, "does not fit in float16"),
        ("nv_bfloat16", 2, 1e39, OverflowError, "does not fit in bfloat16"),
        ("int", 4, 2.0, TypeError, "the float 2.0 was given, but the kernel takes: int32"),
        ("float *", 8, 5, TypeError, "the integer 5 was given, but the kernel takes: pointer"),
        ("double", 8, None, TypeError, "None was given"),
        ("double", 8, CupyArray(ones()), TypeError, "an array was given"),
        ("Pair", 16, 1, TypeError, "it takes 16 bytes"),
        ("Pair", 16, b"short", TypeError, "a value of 5 bytes"),
        ("int", 4, "1", TypeError, "cannot take a str"),
        ("int", 4, gridtune.out(1), TypeError, "not an array on the GPU"),
        ("float *", 8, ones(shape=2), TypeError, "host memory"),
        ("float *", 8, Tensor(ones(), -1), TypeError, "host memory"),
        ("float *", 8, CoreBuffer(ones(), -1), TypeError, "host memory"),
        ("float *", 8, Tensor(ones(), 1), ValueError, "on GPU 1, but the kernel is on GPU 0"),
        ("float *", 8, CupyArray(ones(), 1), ValueError, "on GPU 1, but the kernel is on GPU 0"),
        ("float *", 8, CupyArray(ones()[::2]), ValueError, "not contiguous"),
        ("float *", 8, Tensor(ones(shape=(4, 4)).T), ValueError, "not contiguous"),
        ("float *", 8, OtherArray(ones()[::-1]), ValueError, "not contiguous"),
        ("float *", 8, Tensor(ones(), bit="conjugate"), ValueError, "resolve_conj"),
        ("float *", 8, Tensor(ones(), bit="negative"), ValueError, "resolve_neg"),
        ("float *", 8, OtherArray(ones(), mask=1), ValueError, "has a mask"),
        ("float *", 8, OtherArray(ones(">f4")), ValueError, "another order"),
        ("float *", 8, CupyArray(ones("float64")), TypeError, "float64 was given.* to float32"),
        ("const real *", 8, Tensor(ones("int32")), TypeError, "int32 was given"),
        ("int *", 8, OtherArray(ones("int64")), TypeError, "int64 was given"),
        ("nv_bfloat16 *", 8, Tensor(ones("float16")), TypeError, "pointer to bfloat16"),
    ],
)
def test_a_bad_argument_is_refused_before_any_launch(
    declared: str, size: int, value: object, error: type[Exception], message: str
) -> None:
    echo, out = echo_kernel(declared, size), CupyArray(ones())
    for _ in range(2):
        launches = stand_ins.count("launches")
        with pytest.raises(error, match=f"echo, argument 2: .*{message}"):
            echo(1, gridtune.out(out), value)
        assert stand_ins.count("launches") == launches
        echo(1, gridtune.out(out), bytes(size))
        if declared == "float *":
            echo(1, gridtune.out(out), Tensor(ones()))
            echo(1, gridtune.out(out), CupyArray(ones()))


@pytest.mark.parametrize(
    ("declared", "dtype"),
    [
        ("float *", "complex64"),
        ("float *", "uint8"),
        ("int *", "uint32"),
        ("unsigned short *", "float16"),
        ("char *", "float64"),
        ("float4 *", "float16"),
        ("float **", "uint64"),
        ("Either *", "int32"),
    ],
)
def test_an_array_may_be_read_as_its_parts_or_its_bits(declared: str, dtype: str) -> None:
    out, x = CupyArray(ones("uint64", 1)), CupyArray(ones(dtype))
    echo_kernel(declared, 8)(1, gridtune.out(out), x)
    assert out.get()[0] == x.data.ptr


@pytest.mark.parametrize("mark", [gridtune.out, gridtune.inout, gridtune.zeroed, gridtune.scratch])
def test_a_read_only_array_is_only_an_input(mark: Callable[[object], object]) -> None:
    echo, out, host = echo_kernel("float *", 8), CupyArray(ones("uint64", 1)), ones()
    host.flags.writeable = False
    echo(1, gridtune.out(out), gridtune.strided(OtherArray(host)))
    assert out.get()[0] == host.ctypes.data
    with pytest.raises(ValueError, match="argument 2: this array is read-only"):
        echo(1, gridtune.out(out), mark(OtherArray(host)))


@pytest.mark.parametrize("preferred", [-1, 1])
@pytest.mark.parametrize(
    "fields", [{"is_managed": True}, {"memory_resource": stand_ins.ManagedMemoryResource()}]
)
def test_a_managed_buffer_serves_any_gpu(preferred: int, fields: dict[str, object]) -> None:
    x = CoreBuffer(ones())
    vars(x).update(fields, device_id=preferred)
    gridtune.wrap(RawKernel(SCALE, "scale"), block=256)(N, N, 2, gridtune.inout(x, dtype="float32"))
    assert (x.get() == 2).all()


def test_autograd_is_told_of_each_write_and_of_nothing_else() -> None:
    scale, x = gridtune.wrap(RawKernel(SCALE, "scale"), block=256), Tensor(ones())
    scale.tune(N, N, 2, gridtune.inout(x))
    scale(N, N, 1, x)
    assert x.version == 0
    scale(N, N, 2, gridtune.inout(x))
    scale([N], N, 2, gridtune.inout(x))  # a list is read in Python
    assert x.version == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda k, x: k(N, 2.0, x), TypeError, r"3 arguments \(uint32, float32, pointer\).* 2"),
        (lambda k, x: k(N, N, 2.0, x, 1), TypeError, "but got 4"),
        (lambda k, x: k(), TypeError, "extent"),
        (lambda k, x: k(-1, N, 2.0, x), ValueError, "the extent must be from 0"),
        (lambda k, x: k(1e3, N, 2.0, x), TypeError, "the extent must be an integer"),
        (lambda k, x: k((N, 1, 1, 1), N, 2.0, x), ValueError, "1 to 3 sides"),
        (lambda k, x: k(N, N, 2.0, x, keys=(0,) * 5), ValueError, "4 keys"),
        (lambda k, x: k(N, N, 2.0, x, stream="a"), TypeError, "stream"),
        (lambda k, x: k(N, N, 2.0, x, shared_bytes=-1), ValueError, "shared_bytes"),
        (lambda k, x: k(N, N, 2.0, x, grid=3), TypeError, "grid"),
    ],
)
def test_a_bad_call_is_refused(
    call: Callable[..., None], error: type[Exception], message: str
) -> None:
    scale, x = gridtune.wrap(RawKernel(SCALE, "scale"), block=256), CupyArray(ones())
    scale(N, N, 2.0, gridtune.inout(x))
    with pytest.raises(error, match=message):
        call(scale, gridtune.inout(x))
    assert (x.get() == 2).all()


@pytest.mark.parametrize(("symbol", "source"), [("_Z5scalejfPf", None), ("scale", SCALE)])
def test_a_mangled_name_or_the_source_gives_the_kinds(symbol: str, source: str | None) -> None:
    scale = gridtune.wrap(CoreKernel(symbol), block=256, name="scale", source=source)
    x = CupyArray(ones())
    scale(N, N, 3, gridtune.inout(x))
    assert (x.get() == 3).all()


def test_types_are_read_only_from_a_plain_definition() -> None:
    def read(text: str) -> list[tuple[Kind, str | None]]:
        return list(_declaration.parameters_of([text], "n::k<T>", []))

    source = """
        __global__ void k(double declared_only);
        // __global__ void k(int commented) {}
        typedef float T;
        template <class T> __global__ void __launch_bounds__(256) k(const unsigned long long n,
            /* a, b */ float a[], View<Pair<float *, int>, 2> view, long double rare, float const x,
            const std::int32_t *__restrict__ p, T *any, unsigned int, double d = 1) {}"""
    assert read(source) == [
        (Kind.UNSIGNED, None),
        (Kind.POINTER, "float32"),
        (Kind.UNKNOWN, None),
        (Kind.UNKNOWN, None),
        (Kind.FLOAT, None),
        (Kind.POINTER, "int32"),
        (Kind.POINTER, None),
        (Kind.UNSIGNED, None),
        (Kind.FLOAT, None),
    ]
    assert read(source + "__global__ void k(int other) {}") == []
    assert read("__global__ void k(ARGUMENTS(float)) {}") == []


@pytest.mark.parametrize(
    ("macros", "kind"),
    [([], Kind.FLOAT), ([("T", "double")], Kind.FLOAT), ([("T", "int")], 0), (None, 0)],
)
def test_a_macro_tells_a_type_only_if_no_option_can_make_it_another(
    macros: list[tuple[str, str]] | None, kind: Kind
) -> None:
    source = "#ifndef T\n#define T float\n#endif\n__global__ void k(T x) {}"
    assert _declaration.parameters_of([source], "k", macros) == [(kind, None)]


def described(mark: gridtune.Marked) -> _buffers.Buffer:
    array = _frameworks.array_of(mark.array)
    assert array
    return _buffers.buffer_of(array, mark)


@pytest.mark.parametrize("make", [CupyArray, Tensor, OtherArray])
@pytest.mark.parametrize(
    ("dtype", "compared_as", "elements"),
    [
        ("float16", 9, N),
        ("int64", 7, N),
        ("bool", 2, N),
        ("complex64", 11, 2 * N),
        ("V3", 2, 3 * N),
    ],
)
def test_types_come_from_the_array(
    make: Foreign, dtype: str, compared_as: int, elements: int
) -> None:
    buffer = described(gridtune.out(make(numpy.zeros(N, dtype)), tolerance=0.5))
    assert (buffer.type, buffer.elements, buffer.tolerance) == (compared_as, elements, 0.5)


def test_bfloat16_and_untyped_memory() -> None:
    tensor = Tensor(ones("uint16"))
    tensor.dtype = "torch.bfloat16"
    assert described(gridtune.out(tensor))[1:5] == (N, 0, 0, 10)
    assert described(gridtune.out(CoreBuffer(ones()), dtype=numpy.float32))[1:5] == (N, 0, 0, 11)
    with pytest.raises(ValueError, match="dtype must be one of"):
        described(gridtune.out(tensor, dtype="real"))


def test_a_view_is_described_as_rows() -> None:
    whole = CupyArray(ones(shape=(4, 6, 8)))

    def rows(view: Foreign) -> tuple[int, ...]:
        buffer = described(gridtune.out(view))
        return (buffer.address - whole.data.ptr, *buffer[1:4])

    assert rows(whole[:, :, 2:5]) == (8, 3, 24, 32)
    assert rows(whole[::-1, 1]) == (32, 8, 4, 192)
    assert rows(CupyArray(whole.host.T)) == (0, 192, 0, 0)
    with pytest.raises(ValueError, match="evenly spaced rows"):
        rows(whole[:, :3, :3])


@pytest.mark.parametrize("stride", [1, 3])
def test_zeroed_is_cleared_at_each_launch_but_not_its_gaps(stride: int) -> None:
    count = gridtune.wrap(RawKernel(COUNT, "count"), block=256)
    x = CupyArray(numpy.full(N * stride, 7, "uint32"))
    expected = x.get()
    expected[::stride] = numpy.arange(1, N + 1)
    for _ in range(3):
        count(N, N, stride, gridtune.zeroed(gridtune.strided(x[::stride])))
        assert (x.get() == expected).all()
