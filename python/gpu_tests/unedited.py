"""unedited.py cupy|torch: a program that knows nothing of gridtune, and checks its own results."""

import importlib
import pathlib
import subprocess
import sys
from collections.abc import Callable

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


def with_cupy() -> None:
    cupy = importlib.import_module("cupy")
    mix = cupy.RawKernel(SOURCE, "mix")

    def launch() -> object:
        out = cupy.zeros(THREADS, "int32")
        mix((2,), (THREADS // 2,), (out + 5, out, cupy.int32(ROUNDS)))
        return out.tolist()

    check(launch)


def with_torch() -> None:
    torch = importlib.import_module("torch")
    torch.zeros(1, device="cuda")  # loading needs a context

    # PyTorch's own compiler keeps no PTX.
    pathlib.Path("mix.cu").write_text(SOURCE)
    subprocess.run(["nvcc", "-ptx", "mix.cu"], check=True)
    load = importlib.import_module("torch.cuda._utils")._cuda_load_module
    mix = load(pathlib.Path("mix.ptx").read_text()).mix

    # The input comes from a product of cuBLAS.
    def launch() -> object:
        fives = torch.ones(THREADS, 5, device="cuda") @ torch.ones(5, 1, device="cuda")
        out = torch.zeros(THREADS, dtype=torch.int32, device="cuda")
        mix(grid=(2, 1, 1), block=(THREADS // 2, 1, 1), args=[fives.int(), out, ROUNDS])
        return out.tolist()

    check(launch)


if __name__ == "__main__":
    {"cupy": with_cupy, "torch": with_torch}[sys.argv[1]]()
