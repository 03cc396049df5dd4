"""The package on a real GPU, with the real CuPy, cuda.core and PyTorch."""

import concurrent.futures
import ctypes
import gc
import os
import pathlib
import signal
import threading

import gridtune
import pytest
from gridtune import inout, out, strided, zeroed
from gridtune._frameworks import Foreign

core = pytest.importorskip("cuda.core")
cupy = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")

N = 1 << 20
SOURCE = """
#define EACH(i, n) \\
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
extern "C" __global__ void scale(int n, float factor, float *x) { EACH(i, n) x[i] *= factor; }
extern "C" __global__ void tally(int n, int stride, int *bins) {
    EACH(i, n) atomicAdd(&bins[i % 16 * stride], 1);
}
"""
# One thread waits for so many cycles, and only then fills the array.
LATE = """
extern "C" __global__ void late(int n, long long cycles, float value, float *x) {
    for (long long start = clock64(); threadIdx.x == 0 && clock64() - start < cycles;) {}
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = value;
}
extern "C" __global__ void add(int n, long long cycles, const float *a, const float *b, float *c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = a[i] + b[i];
    for (long long start = clock64(); clock64() - start < cycles;) {}
    c[i] = sum;
}
"""
NARROW = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T> __global__ void axpy(int n, T a, const T *x, T *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}
"""
GEMM = """
__global__ void gemm(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * TILE + tx, y = blockIdx.y * TILE + ty;
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        left[ty][tx] = y < m && start + tx < k ? a[y * k + start + tx] : 0;
        right[ty][tx] = x < n && start + ty < k ? b[(start + ty) * n + x] : 0;
        __syncthreads();
        constexpr int unroll = UNROLL;
#pragma unroll unroll
        for (int i = 0; i < TILE; i++) sum += left[ty][i] * right[i][tx];
        __syncthreads();
    }
    if (y < m && x < n) c[y * n + x] = sum;
}
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path: pathlib.Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("GRIDTUNE_CACHE", raising=False)  # it would beat the setting
    gridtune.configure(cache=tmp_path / "cache.db")


def wrap(name: str = "scale") -> gridtune.Kernel:
    return gridtune.wrap(cupy.RawKernel(SOURCE, name), block=256, grid_stride=True)


def values() -> Foreign:
    return torch.arange(1, N + 1, dtype=torch.float32, device="cuda")


def test_cupy() -> None:
    scale, x = wrap(), cupy.arange(N, dtype="float32")
    for _ in range(3):
        scale(N, N, 2, inout(x))
    assert (x == 8 * cupy.arange(N)).all()
    assert [(result.verified, result.tried > 1) for result in scale.results] == [(True, True)]
    assert wrap().tune(N, N, 2, inout(x)).outcome == "cached"
    for bad, error in [(x.get(), TypeError), (x[::2], ValueError), (values().cpu(), TypeError)]:
        with pytest.raises(error, match="argument 3"):
            scale(N, N, 2, inout(bad))


def test_a_tuned_launch_runs_no_python(monkeypatch: pytest.MonkeyPatch) -> None:
    scale, x, y = wrap(), cupy.ones(N, "float32"), values()
    scale(N, N, cupy.float32(2), inout(x))
    scale(N, N, 2.0, inout(y))
    monkeypatch.setattr(scale, "_call", None)
    scale(N, N, cupy.float32(2), inout(x), stream=cupy.cuda.get_current_stream())
    scale(N, N, 2.0, inout(y), stream=torch.cuda.current_stream())
    assert (x == 4).all() and (y == 4 * values()).all()


def test_cuda_core() -> None:
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    options = core.ProgramOptions(arch=f"sm_{device.arch}")
    code = core.Program(SOURCE, "c++", options).compile("cubin")
    buffer = device.allocate(4 * N, stream=stream)
    x = cupy.from_dlpack(buffer).view("float32")
    stream.sync()
    x[:] = cupy.arange(N)
    cupy.cuda.Device().synchronize()
    for kernel in (code.get_kernel("scale"), code):
        scale = gridtune.wrap(kernel, name="scale", source=SOURCE, block=256, grid_stride=True)
        scale(N, N, 2, inout(buffer, dtype="float32"), stream=stream)
        assert scale.results[0].verified
    stream.sync()
    assert (x == 4 * cupy.arange(N)).all()


def test_autograd_with_a_kernel_of_pytorch() -> None:
    kernel = torch.cuda._compile_kernel(SOURCE, "scale")
    scale = gridtune.wrap(kernel, name="scale", source=SOURCE, block=256, grid_stride=True)

    class Triple(torch.autograd.Function):  # type: ignore[name-defined, misc]
        @staticmethod
        def forward(context: Foreign, x: Foreign) -> Foreign:
            y = x.clone()
            scale(N, N, 3.0, inout(y))
            return y

        @staticmethod
        def backward(context: Foreign, gradient: Foreign) -> Foreign:
            y = gradient.clone(memory_format=torch.contiguous_format)
            scale(N, N, 3.0, inout(y), keys=(1,))  # so that autograd's thread tunes too
            return y

    x = values().requires_grad_()
    y = Triple.apply(x)
    y.backward(values())
    assert (y == 3 * values()).all() and (x.grad == 3 * values()).all()
    assert [result.verified for result in scale.results] == [True, True]
    scale(N, N, 1.0, x)  # a tensor that requires a gradient


def test_a_managed_buffer_of_cuda_core() -> None:
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    resource = core.ManagedMemoryResource()
    buffer = resource.allocate(4 * 4096, stream=stream)
    stream.sync()
    host = (ctypes.c_float * 4096).from_address(int(buffer.handle))
    host[:] = list(range(4096))
    scale = wrap()
    scale(4096, 4096, 2, inout(buffer, dtype="float32"), stream=stream)
    stream.sync()
    assert scale.results[0].verified and list(host) == list(range(0, 8192, 2))


def test_a_kernel_that_tells_no_types_takes_only_typed_scalars() -> None:
    kernel, x = torch.cuda._compile_kernel(SOURCE, "scale"), values()
    scale = gridtune.wrap(kernel, block=256, grid_stride=True)
    for _ in range(2):
        scale(N, cupy.int32(N), cupy.float32(2), inout(x))
        with pytest.raises(TypeError, match="argument 2: 2 could be an integer or a float"):
            scale(N, cupy.int32(N), 2, inout(x))
    for outcome in ("tuned", "cached"):
        with gridtune.wrap(kernel, name="scale", source=SOURCE, block=256) as typed:
            typed(N, N, 2, inout(x))
        assert typed.results[0].outcome == outcome
    assert (x == 16 * values()).all()


def test_a_tensor_whose_memory_is_not_what_the_kernel_expects_is_refused() -> None:
    scale, z = wrap(), torch.full((N // 2,), 1 + 2j, device="cuda")
    scale(N, N, 2, inout(z))
    scale(N, N, 2, inout(values()))
    with pytest.raises(ValueError, match="resolve_conj"):
        scale(N, N, 2, inout(z.conj()))
    with pytest.raises(ValueError, match="resolve_neg"):
        scale(N, N, 2, strided(z.conj().imag))
    with pytest.raises(TypeError, match="float64 was given"):
        scale(N, N, 2, inout(values().double()))
    assert (z == 2 + 4j).all()


def test_autograd_refuses_a_saved_tensor_that_a_kernel_has_changed() -> None:
    scale, weight = wrap(), values().requires_grad_()
    for _ in range(2):
        x = values()
        product = (weight * x).sum()
        scale(N, N, 2, inout(x))
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.backward()


class Exported:
    """An array of another library, which is in use on its own stream."""

    def __init__(self, is_read_only: bool = False) -> None:
        self.array, self.stream = cupy.ones(1024, "float32"), cupy.cuda.Stream(non_blocking=True)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (1024,),
            "typestr": "<f4",
            "data": (self.array.data.ptr, is_read_only),
            "stream": self.stream.ptr,
        }
        cupy.cuda.Device().synchronize()


def fill_late(array: Foreign, value: float, stream: Foreign, cycles: int) -> None:
    arguments = (cupy.int32(1024), cupy.int64(cycles), cupy.float32(value), array)
    with stream:
        cupy.RawKernel(LATE, "late")((1,), (32,), arguments)


@pytest.mark.parametrize("in_new_thread", [False, True])
def test_a_launch_is_ordered_with_the_stream_of_every_array(in_new_thread: bool) -> None:
    add = gridtune.wrap(cupy.RawKernel(LATE, "add"), block=256)
    a, b, c = Exported(), Exported(is_read_only=True), Exported()
    for value in (2, 3, 4):  # the first round loads the code and tunes, which waits anyway
        fill_late(b.array, value, b.stream, 10**8)
        arguments = (1024, 1024, 0 if value == 2 else 10**8, a, b, out(c))
        if in_new_thread:
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                pool.submit(add, *arguments).result()
        else:
            add(*arguments)
        assert (c.array.get(stream=c.stream) == 1 + value).all()
    with pytest.raises(ValueError, match="read-only"):
        add(1024, 1024, 0, a, c, out(b))


def test_a_launch_is_ordered_with_the_current_stream_of_each_framework() -> None:
    add = gridtune.wrap(cupy.RawKernel(LATE, "add"), block=256)
    a, b, c = torch.ones(1024, device="cuda"), Exported(), torch.ones(1024, device="cuda")
    torch.cuda.synchronize()
    for value in (2, 3, 4):
        fill_late(b.array, value, b.stream, 10**8)
        with b.stream:
            add(1024, 1024, 0, a, b.array, out(c))
        assert (c == 1 + value).all()


def test_an_array_s_idle_stream_does_not_break_a_capture() -> None:
    scale, x, stream = wrap(), Exported(), cupy.cuda.Stream(non_blocking=True)
    scale.tune(1024, 1024, 2, inout(x))
    stream.begin_capture()
    scale(1024, 1024, 2, inout(x), stream=stream)
    stream.end_capture().launch(stream)
    assert (x.array.get(stream=stream) == 2).all()


def test_an_edit_to_a_header_is_tuned_again(tmp_path: pathlib.Path) -> None:
    source = '#include "real.h"\n' + SOURCE.replace("float", "real")
    x = cupy.ones(N, "float32")
    for text, outcome in [("", "tuned"), ("", "cached"), ("// edited", "tuned")]:
        (tmp_path / "real.h").write_text(f"typedef float real; {text}\n")
        with gridtune.wrap(cupy.RawKernel(source, "scale", (f"-I{tmp_path}",)), block=256) as scale:
            scale(N, N, 2, inout(x))
        assert scale.results[0].outcome == outcome
    assert (x == 8).all()


def test_half_and_bfloat16() -> None:
    types = {"__half": torch.float16, "__nv_bfloat16": torch.bfloat16}
    module = cupy.RawModule(code=NARROW, name_expressions=[f"axpy<{name}>" for name in types])
    for name, dtype in types.items():
        axpy = gridtune.wrap(module.get_function(f"axpy<{name}>"), block=256)
        x = torch.randn(N, device="cuda").to(dtype)
        y = torch.empty_like(x)
        axpy(N, N, 1.5, x, out(y))
        assert axpy.results[0].verified and (y == 1.5 * x).all()


@pytest.mark.parametrize("is_tuned", [True, False])
def test_graph_of_pytorch(is_tuned: bool) -> None:
    scale, x, graph = wrap(), values(), torch.cuda.CUDAGraph()
    if is_tuned:
        scale.tune(N, N, 2.0, inout(x))
    with torch.cuda.graph(graph):
        scale(N, N, 2.0, inout(x))
        scale(N, N, 2.0, inout(x))
    assert (x == values()).all()
    graph.replay()
    assert (x == 4 * values()).all()


def test_graph_of_cupy_with_a_zeroed_view() -> None:
    tally = wrap("tally")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        bins = cupy.full((16, 2), 7, "int32")
        tally(4096, 4096, 2, zeroed(strided(bins[:, 0])))
        stream.begin_capture()
        tally(4112, 4112, 2, zeroed(strided(bins[:, 0])))
        graph = stream.end_capture()
        assert bins.tolist() == [[256, 7]] * 16
        graph.launch(stream)
        assert bins.tolist() == [[257, 7]] * 16


def test_scratch_comes_from_the_pool() -> None:
    gc.collect()  # Earlier tests' tensors must not be freed during this one.
    x = values()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    wrap().tune(N, N, 2.0, inout(x))
    assert torch.cuda.max_memory_allocated() >= before + x.nbytes
    assert torch.cuda.memory_allocated() == before


def test_ctrl_c_from_a_thread_that_needs_the_gil() -> None:
    scale, x = wrap(), cupy.arange(64 * N, dtype="float32")
    before = x.copy()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
        for key in range(100):
            scale.tune(x.size, x.size, 2.0, inout(x), keys=(key,), effort="exhaustive")
    signal.signal(signal.SIGINT, previous)
    assert (x == before).all()


def test_compile() -> None:
    m, n, k = 500, 300, 200
    a, b = cupy.random.rand(m, k, dtype="float32"), cupy.random.rand(k, n, dtype="float32")
    for outcome in ("tuned", "cached"):
        c = cupy.empty((m, n), "float32")
        with gridtune.compile(
            GEMM,
            "gemm",
            params={"TILE": [16, 32, 64], "UNROLL": [1, 2, 4]},
            block=("TILE", "TILE"),
            constraints=["TILE * TILE <= 1024"],
        ) as gemm:
            gemm((n, m), a, b, out(c), m, n, k)
        assert abs(c.get() / (a.get() @ b.get()) - 1).max() < 1e-4
        assert (gemm.results[0].outcome, gemm.results[0].candidates) == (outcome, 6)
    assert gemm.results[0].compiled == 0


def test_compile_finds_the_toolkit_s_headers() -> None:
    x = torch.randn(N, device="cuda").bfloat16()
    y = torch.empty_like(x)
    gridtune.compile(NARROW, "axpy<__nv_bfloat16>", block=256)(N, N, 2, x, out(y))
    assert (y == 2 * x).all()
