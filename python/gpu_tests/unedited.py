"""unedited.py FRAMEWORK: a program that knows nothing of gridtune, and checks its own results."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy

Foreign = Any  # a framework's object, which has no types here

LAUNCHES, THREADS, ROUNDS = 10, 2048, 4000

# Its two large blocks leave most of a GPU idle, so a variant wins.
SOURCE = """
extern "C" __global__ void mix(const int *in, int *out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = in[i];
    for (int round = 0; round < rounds; round++) value = (value ^ value >> 7) * 2654435761u + 1;
    out[i] = value >> 1;
}
"""


def check(launch: Callable[[], object]) -> None:
    expected = 5
    for _ in range(ROUNDS):
        expected = ((expected ^ expected >> 7) * 2654435761 + 1) % 2**32
    for _ in range(LAUNCHES):
        assert launch() == [expected >> 1] * THREADS


def with_cupy(backend: str = "nvrtc") -> None:
    cupy = importlib.import_module("cupy")
    mix = cupy.RawKernel(SOURCE, "mix", backend=backend)

    def launch() -> object:
        out = cupy.zeros(THREADS, "int32")
        mix((2,), (THREADS // 2,), (out + 5, out, cupy.int32(ROUNDS)))
        return out.tolist()

    check(launch)


def with_core(*, is_cached: bool = False) -> None:
    core, cupy = importlib.import_module("cuda.core"), importlib.import_module("cupy")
    device = core.Device()
    device.set_current()
    utilities = importlib.import_module("cuda.core.utils")
    keywords = {"cache": utilities.FileStreamProgramCache("cache")} if is_cached else {}
    mix = core.Program(SOURCE, "c++").compile("cubin", **keywords).get_kernel("mix")

    def launch() -> object:
        out = cupy.zeros(THREADS, "int32")
        fives, config = out + 5, core.LaunchConfig(grid=2, block=THREADS // 2)
        core.launch(
            device.default_stream, config, mix, fives.data.ptr, out.data.ptr, numpy.int32(ROUNDS)
        )
        return out.tolist()

    check(launch)


def with_numba(*, lto: bool) -> None:
    vars(numpy).setdefault("row_stack", numpy.vstack)  # numba-cuda 0.30 needs it of NumPy 2.5
    global cuda
    cuda = importlib.import_module("numba.cuda")
    kernel = cuda.jit(cache=True, lto=lto)(mix)

    def launch() -> object:
        out = cuda.to_device(numpy.zeros(THREADS, "int32"))
        kernel[2, THREADS // 2](cuda.to_device(numpy.full(THREADS, 5, "int32")), out, ROUNDS)
        return out.copy_to_host().tolist()

    check(launch)


cuda: Foreign = None  # numba's, once it has been imported


def mix(given: Foreign, out: Foreign, rounds: int) -> None:
    i = cuda.grid(1)
    value = numpy.uint32(given[i])
    for _ in range(rounds):
        value = numpy.uint32((value ^ value >> 7) * 2654435761 + 1)
    out[i] = value >> 1


def with_torch() -> None:
    torch = importlib.import_module("torch")
    torch.zeros(1, device="cuda")  # loading needs a context
    mix = torch.cuda._compile_kernel(SOURCE, "mix")

    # The input comes from a product of cuBLAS.
    def launch() -> object:
        fives = torch.ones(THREADS, 5, device="cuda") @ torch.ones(5, 1, device="cuda")
        out = torch.zeros(THREADS, dtype=torch.int32, device="cuda")
        mix(grid=(2, 1, 1), block=(THREADS // 2, 1, 1), args=[fives.int(), out, ROUNDS])
        return out.tolist()

    check(launch)


PROGRAMS: dict[str, Callable[[], None]] = {
    "cupy": with_cupy,
    "cupy-nvcc": lambda: with_cupy("nvcc"),
    "cuda.core": with_core,
    "cuda.core-cached": lambda: with_core(is_cached=True),
    "numba": lambda: with_numba(lto=True),
    "numba-linked": lambda: with_numba(lto=False),
    "torch": with_torch,
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]()
