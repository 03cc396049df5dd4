"""gridtune beside Kernel Tuner.

replay FILE...     scores Kernel Tuner's strategies on recorded sweeps as search_quality scores
                   gridtune, with no GPU

How long each takes to come within 2% of a matrix product's best build:

sweep FILE         compiles and times every build, and writes them as Kernel Tuner's cache
gridtune FILE      tunes with build/bench/source, from a cold start for each seed
kernel_tuner FILE  runs Kernel Tuner's strategies on the GPU, until they come within 2%
simulate FILE      does that with no GPU, and sums the compile times that `sweep` recorded
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import io
import itertools
import json
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SOURCE = (HERE / "source_gemm.cu").read_text()
SIZE = 2048
NEAR = 1.02
PARAMETERS = {
    "block_size_x": [16, 8, 32, 64],
    "block_size_y": [16, 4, 8, 32],
    "ITEMS_X": [1, 2, 4, 8],
    "ITEMS_Y": [1, 2, 4, 8],
    "DEPTH": [16, 8, 32],
    "PAD": [0, 1, 4],
}
# These read the same in C++ and in Python.
CONSTRAINTS = [
    "block_size_x * block_size_y >= 64",
    "block_size_x * block_size_y <= 512",
    "block_size_x * ITEMS_X <= 128",
    "block_size_y * ITEMS_Y <= 128",
    "DEPTH * ITEMS_X % block_size_y == 0",
    "DEPTH * ITEMS_Y % block_size_x == 0",
]
STRATEGIES = "bayes_opt,hybrid_vndx,genetic_algorithm,pso,dual_annealing,adaptive_tabu_greywolf"
SAMPLES = 7  # of each candidate: Kernel Tuner's default

Build = dict[str, int]


def builds() -> list[Build]:
    every = (
        dict(zip(PARAMETERS, values, strict=True))
        for values in itertools.product(*PARAMETERS.values())
    )
    return [build for build in every if all(eval(rule, {}, build) for rule in CONSTRAINTS)]


def key_of(build: Build) -> str:
    return ",".join(str(build[name]) for name in PARAMETERS)


def compile_build(arch: str, build: Build) -> tuple[Build, bytes, float]:
    nvrtc = ctypes.CDLL(os.environ.get("GRIDTUNE_NVRTC", "libnvrtc.so"))
    started = time.perf_counter()
    words = [f"-arch={arch}", *(f"-D{name}={value}" for name, value in build.items())]
    options = (ctypes.c_char_p * len(words))(*(word.encode() for word in words))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE.encode(), b"gemm.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(words), options):
        raise RuntimeError(f"{build} does not compile")
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return build, cubin.raw, 1e3 * (time.perf_counter() - started)


def arguments() -> tuple[Any, ...]:
    numpy = import_module("numpy")
    matrix = (1 + numpy.arange(SIZE * SIZE) % 7).astype(numpy.float32)
    return (matrix, matrix, matrix, numpy.int32(SIZE))


def time_build(build: Build, cubin: bytes, args: tuple[Any, ...], count: int) -> list[float]:
    cuda = import_module("cupy").cuda
    module = cuda.function.Module()
    module.load(cubin)
    kernel = module.get_function("gemm")
    block = (build["block_size_x"], build["block_size_y"])
    grid = (SIZE // block[0] // build["ITEMS_X"], SIZE // block[1] // build["ITEMS_Y"])
    events = [cuda.Event() for _ in range(count + 1)]
    for event in events:
        kernel(grid, block, args)
        event.record()
    events[-1].synchronize()
    return [cuda.get_elapsed_time(start, end) for start, end in itertools.pairwise(events)]


def sweep(options: argparse.Namespace) -> None:
    cache: dict[str, dict[str, Any]] = {}
    code = {}
    # The workers start before CUDA does.
    with multiprocessing.get_context("fork").Pool() as pool:
        compiled = pool.imap_unordered(partial(compile_build, options.arch), builds())
        cupy = import_module("cupy")
        *matrices, size = arguments()
        args = (*map(cupy.asarray, matrices), size)
        for build, cubin, compile_ms in compiled:
            times = time_build(build, cubin, args, 2)
            code[key_of(build)] = (build, cubin)
            cache[key_of(build)] = {**build, "time": min(times), "times": times}
            cache[key_of(build)]["compile_time"] = compile_ms
    for key in sorted(cache, key=lambda key: cache[key]["time"])[:60]:
        times = time_build(*code[key], args, 15)
        cache[key].update(time=statistics.median(times), times=times)
    record = {
        "device_name": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "kernel_name": "gemm",
        "problem_size": [SIZE, SIZE],
        "tune_params_keys": list(PARAMETERS),
        "tune_params": PARAMETERS,
        "objective": "time",
        "cache": cache,
    }
    options.file.write_text(json.dumps(record))


def slowdowns(path: Path) -> dict[str, float]:
    cache = json.loads(path.read_text())["cache"]
    best = min(entry["time"] for entry in cache.values())
    return {key: entry["time"] / best for key, entry in cache.items()}


def seeds(options: argparse.Namespace) -> range:
    return range(options.first_seed, options.first_seed + options.seeds)


def gridtune(options: argparse.Namespace) -> None:
    parameters = [f"{name}={','.join(map(str, values))}" for name, values in PARAMETERS.items()]
    command = [options.program, str(SIZE), SOURCE, " && ".join(CONSTRAINTS), *parameters]
    slowdown = slowdowns(options.file)
    for seed in seeds(options):
        settings = {**os.environ, "GRIDTUNE_CACHE": ":memory:", "GRIDTUNE_SEED": str(seed)}
        lines = subprocess.check_output(command, env=settings, text=True).splitlines()
        near_since = math.inf
        for seconds, config in map(str.split, lines):
            own = slowdown[",".join(pair.split("=")[1] for pair in config.split(","))]
            near_since = min(near_since, float(seconds)) if own <= NEAR else math.inf
        print(
            f"seed {seed}: within 2% from {near_since} s; {own:.3f} of the best at {seconds} s",
            flush=True,
        )


def set_seed(seed: int) -> None:
    random.seed(seed)
    import_module("numpy").random.seed(seed)


def tune(strategy: str, seed: int, limits: dict[str, float], **settings: object) -> list[Build]:
    set_seed(seed)
    results, _ = import_module("kernel_tuner").tune_kernel(
        "gemm",
        SOURCE,
        (SIZE, SIZE),
        list(arguments()),
        PARAMETERS,
        grid_div_x=["block_size_x", "ITEMS_X"],
        grid_div_y=["block_size_y", "ITEMS_Y"],
        restrictions=CONSTRAINTS,
        strategy=strategy,
        strategy_options=limits,
        quiet=True,
        **settings,
    )
    return list(results)


class NearError(Exception):
    """Ends a run of Kernel Tuner's that has come within 2%."""


def run_kernel_tuner(options: argparse.Namespace, strategy: str, seed: int) -> None:
    slowdown = slowdowns(options.file)
    seen = {}

    def judge(build: Build) -> float:
        seen[key_of(build)] = slowdown[key_of(build)]
        if min(seen.values()) <= NEAR:
            raise NearError
        return 0

    # As for gridtune, the code and the context are there before the clock starts.
    _ = import_module("kernel_tuner.interface").strategy_map[strategy].tune
    import_module("cupy").empty(1)
    started = time.perf_counter()
    limits = {"max_fevals": len(slowdown), "time_limit": options.seconds}
    with contextlib.suppress(NearError):
        live = {"lang": "cupy", "compiler_options": ["--std=c++17"], "metrics": {"judged": judge}}
        tune(strategy, seed, limits, **live)
    print(
        f"{strategy}, seed {seed}: {min(seen.values()):.3f} of the best after {len(seen)} builds"
        f" and {time.perf_counter() - started:.1f} s",
        flush=True,
    )


def kernel_tuner(options: argparse.Namespace) -> None:
    import_module("kernel_tuner")
    for seed, strategy in itertools.product(seeds(options), options.strategies.split(",")):
        # A process for each run, since CuPy keeps what it has compiled.
        run = multiprocessing.get_context("fork").Process(
            target=run_kernel_tuner, args=(options, strategy, seed)
        )
        run.start()
        run.join()


def simulate(options: argparse.Namespace) -> None:
    cache = json.loads(options.file.read_text())["cache"]
    slowdown = slowdowns(options.file)
    print(f"{sum(own <= NEAR for own in slowdown.values())} of {len(slowdown)} are within 2%")
    for strategy in options.strategies.split(","):
        seconds = []
        for seed in seeds(options):
            limits = {"max_fevals": options.budget}
            results = tune(strategy, seed, limits, cache=str(options.file), simulation_mode=True)
            asked = list(dict.fromkeys(map(key_of, results)))
            spent = itertools.accumulate(cache[key]["compile_time"] / 1e3 for key in asked)
            near = (
                round(so_far, 1)
                for key, so_far in zip(asked, spent, strict=True)
                if slowdown[key] <= NEAR
            )
            seconds.append(next(near, math.inf))
        print(f"{strategy}: a median of {statistics.median(seconds)} s, of {sorted(seconds)}")


class Recording:
    def __init__(self, path: Path) -> None:
        self.sweep: dict[str, Any] = json.loads(path.read_text())
        self.names: list[str] = self.sweep["tune_params_keys"]
        self.samples: dict[str, list[float]] = {
            key: entry.get("times", [entry["time"]])
            for key, entry in self.sweep["cache"].items()
            if isinstance(entry.get("time"), (int, float)) and "__error__" not in entry
        }

    def key(self, values: Build) -> str:
        return ",".join(str(values[name]) for name in self.names)

    def draw(self, path: Path) -> None:
        """Writes the cache file of one imagined run, with samples drawn at random."""
        cache = {}
        for key, entry in self.sweep["cache"].items():
            cache[key] = {name: entry[name] for name in self.names}
            cache[key].update(compile_time=0, verification_time=0, benchmark_time=0)
            if key in self.samples:
                cache[key]["time"] = statistics.fmean(random.choices(self.samples[key], k=SAMPLES))
            else:
                cache[key]["time"] = cache[key]["__error__"] = "RuntimeFailedConfig"
        # Kernel Tuner takes a file for complete only if it ends like this.
        path.write_text(json.dumps({**self.sweep, "cache": cache})[:-1] + "\n}")

    def score(self, strategy: str, seed: int, budget: int) -> tuple[float, float]:
        """The regret and the cost of one run."""

        def is_candidate(values: Build) -> bool:
            return self.key(values) in self.sweep["cache"]

        set_seed(seed)
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            self.draw(cache := Path(folder) / "cache.json")
            results, _ = import_module("kernel_tuner").tune_kernel(
                self.sweep["kernel_name"],
                f"__global__ void {self.sweep['kernel_name']}() {{}}",
                self.sweep["problem_size"],
                [],
                {name: self.sweep["tune_params"][name] for name in self.names},
                restrictions=is_candidate,
                cache=str(cache),
                simulation_mode=True,
                strategy=strategy,
                strategy_options={"max_fevals": min(budget, len(self.sweep["cache"]))},
                quiet=True,
            )
        true = {key: statistics.median(times) for key, times in self.samples.items()}
        read = {self.key(each): each["time"] for each in results if self.key(each) in true}
        regret = true[min(read, key=read.__getitem__)] / min(true.values())
        return regret, SAMPLES * sum(true[key] for key in read) / sum(true.values())


def replay(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    recordings = [Recording(path) for path in (options.file, *options.more_files)]
    for strategy in options.strategies.split(","):
        scores = [
            recording.score(strategy, number * options.seeds + seed, options.budget)
            for number, recording in enumerate(recordings)
            for seed in seeds(options)
        ]
        regret, cost = map(statistics.geometric_mean, zip(*scores, strict=True))
        print(f"{strategy}: regret {regret:.4f}, cost {cost:.3f}", flush=True)


def main() -> None:
    steps = {step.__name__: step for step in (replay, sweep, gridtune, kernel_tuner, simulate)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=steps)
    parser.add_argument("file", type=Path)
    parser.add_argument("more_files", nargs="*", type=Path, help="for replay")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--program", default=str(HERE.parent / "build/bench/source"))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--strategies", default=STRATEGIES)
    parser.add_argument("--budget", type=int, default=200, help="candidates, with no GPU")
    parser.add_argument("--seconds", type=float, default=60, help="the limit of a run on the GPU")
    options = parser.parse_args()
    # Nothing is to come from an earlier compile.
    os.environ["CUDA_CACHE_DISABLE"] = os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
    steps[options.step](options)


if __name__ == "__main__":
    main()
