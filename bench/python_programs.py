"""python_programs.py FRAMEWORK: ordinary programs that know nothing of gridtune.

    gridtune tune -- python3 bench/python_programs.py cupy

Each prints a hash of its results, and the median time of a round once its kernels are compiled.
"""

import hashlib
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

Foreign = Any  # a framework's object, which has no types here

SIDE, STEPS, ROUNDS = 4096, 20, 11

# A step, a wait for the GPU, and the results as NumPy's arrays.
Program = tuple[Callable[[], object], Callable[[], object], Callable[[], list[Foreign]]]

DIFFUSE = """
extern "C" __global__ void diffuse(const float *u, float *v, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
    int i = y * side + x;
    v[i] = u[i] + 0.2f * (u[i - 1] + u[i + 1] + u[i - side] + u[i + side] - 4 * u[i]);
}
"""
GRID, BLOCK = (SIDE // 16, SIDE // 16, 1), (16, 16, 1)


def field() -> Foreign:
    return numpy.random.default_rng(1).random((SIDE, SIDE), numpy.float32)


def with_cupy() -> Program:
    """A reaction and diffusion, in array expressions."""
    cupy = importlib.import_module("cupy")
    u = cupy.asarray(field())

    def step() -> None:
        inner = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        inner += 0.2 * (around - 4 * inner) + 0.01 * inner * (1 - inner)

    return step, cupy.cuda.runtime.deviceSynchronize, lambda: [u.get()]


def with_numba() -> Program:
    """The same, in two kernels with the blocks that its manual uses."""
    vars(numpy).setdefault("row_stack", numpy.vstack)  # numba-cuda 0.30 needs it of NumPy 2.5
    cuda = importlib.import_module("numba.cuda")

    def diffuse(u: Foreign, v: Foreign) -> None:
        x, y = cuda.grid(2)
        if 0 < x < u.shape[1] - 1 and 0 < y < u.shape[0] - 1:
            around = u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1]
            v[y, x] = u[y, x] + 0.2 * (around - 4 * u[y, x])

    def react(v: Foreign, u: Foreign) -> None:
        x, y = cuda.grid(2)
        if x < u.shape[1] and y < u.shape[0]:
            u[y, x] = v[y, x] + 0.01 * v[y, x] * (1 - v[y, x])

    u, v = cuda.to_device(field()), cuda.to_device(field())
    first, second = (cuda.jit(each)[GRID, BLOCK] for each in (diffuse, react))
    return lambda: (first(u, v), second(v, u)), cuda.synchronize, lambda: [u.copy_to_host()]


def with_core() -> Program:
    core, cupy = importlib.import_module("cuda.core"), importlib.import_module("cupy")
    device = core.Device()
    device.set_current()
    kernel = core.Program(DIFFUSE, "c++").compile("cubin").get_kernel("diffuse")
    u, v = cupy.asarray(field()), cupy.asarray(field())
    stream, config = device.create_stream(), core.LaunchConfig(grid=GRID, block=BLOCK)
    device.sync()

    def step() -> None:
        for given, made in ((u, v), (v, u)):
            core.launch(stream, config, kernel, given.data.ptr, made.data.ptr, numpy.int32(SIDE))

    return step, device.sync, lambda: [u.get()]


def with_torch() -> Program:
    torch = importlib.import_module("torch")
    u, v = torch.tensor(field(), device="cuda"), torch.tensor(field(), device="cuda")
    kernel = torch.cuda._compile_kernel(DIFFUSE, "diffuse")

    def step() -> None:
        for given, made in ((u, v), (v, u)):
            kernel(grid=GRID, block=BLOCK, args=[given, made, SIDE])

    return step, torch.cuda.synchronize, lambda: [u.cpu().numpy()]


def main() -> None:
    step, wait, results = globals()[f"with_{sys.argv[1]}"]()
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        wait()
        times.append(time.perf_counter() - start)
    digest = hashlib.sha256(b"".join(array.tobytes() for array in results())).hexdigest()
    print(f"{digest[:16]} {statistics.median(times) * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
