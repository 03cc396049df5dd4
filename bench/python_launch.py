"""The host's cost of one launch from Python: gridtune, CuPy's RawKernel and Triton's autotuner.

    PYTHONPATH=build/python python3 bench/python_launch.py

All launch y = a * x over 1,024 floats. Rounds alternate between them, and are short enough for the
stream's queue never to fill, so the GPU's time is not counted.
"""

import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import gridtune

cupy, torch, triton, tl = map(
    importlib.import_module, ["cupy", "torch", "triton", "triton.language"]
)

N, LAUNCHES, ROUNDS = 1024, 200, 101
SOURCE = """
extern "C" __global__ void scale(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}"""


def scale_in_triton(n, a, x, y, BLOCK: tl.constexpr):  # type: ignore  # noqa: ANN001, ANN201
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, mask=i < n), mask=i < n)


def contenders() -> dict[str, Callable[[], object]]:
    raw = cupy.RawKernel(SOURCE, "scale")
    tuned = gridtune.wrap(raw, block=256)
    configs = [triton.Config({"BLOCK": block}) for block in (256, 1024)]
    autotuned = triton.autotune(configs, key=["n"])(triton.jit(scale_in_triton))
    x, y = cupy.arange(N, dtype="float32"), cupy.empty(N, "float32")
    tensor_x, tensor_y = torch.from_dlpack(x), torch.from_dlpack(y)
    n, a, out = cupy.int32(N), cupy.float32(2), gridtune.out

    def grid(meta: dict[str, Any]) -> tuple[int]:
        return (N // meta["BLOCK"],)

    return {
        "RawKernel, scalars made beforehand": lambda: raw((4,), (256,), (n, a, x, y)),
        "RawKernel, scalars made in the call": lambda: raw(
            (4,), (256,), (cupy.int32(N), cupy.float32(2), x, y)
        ),
        "gridtune, CuPy's arrays": lambda: tuned(N, N, 2.0, x, out(y)),
        "gridtune, PyTorch's tensors": lambda: tuned(N, N, 2.0, tensor_x, out(tensor_y)),
        "Triton, autotuned": lambda: autotuned[grid](N, 2.0, tensor_x, tensor_y),
    }


def microseconds(launch: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def main() -> None:
    gridtune.configure(cache=":memory:")
    launches = contenders()
    for launch in launches.values():
        launch()
    rounds = [[microseconds(launch) for launch in launches.values()] for _ in range(ROUNDS)]
    print(f"{torch.cuda.get_device_name()}: microseconds a launch, over {ROUNDS} rounds")
    print(f"{'':38}median    p10    p90  / first")
    for i, name in enumerate(launches):
        deciles = statistics.quantiles([times[i] for times in rounds], n=10)
        ratio = statistics.median(times[i] / times[0] for times in rounds)
        print(f"{name:38}{deciles[4]:6.2f} {deciles[0]:6.2f} {deciles[8]:6.2f} {ratio:8.3f}")


if __name__ == "__main__":
    main()
