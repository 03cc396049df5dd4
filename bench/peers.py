"""gridtune beside Kernel Tuner, the occupancy API and a block of 256, in one run on one GPU.

Kernel Tuner gets the same source files, data and launches as gridtune. The peers program then tunes
with gridtune and times every method's choice against an exhaustive sweep.

By default Kernel Tuner defines each parameter as a macro, and so compiles every candidate. These
kernels need no macros, so it is told to define none, and CuPy compiles each variant once a search.
One more brute-force run of allpairs_224 shows what the default costs.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import asdict, dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADLINE = "allpairs_224"
FRESH = "gridtune, fresh process"
BRUTE_FORCE = "brute_force"
BUDGETED = ("pso", "dual_annealing")
BUDGET = 50
# The axis of variants. Given as the kernel's name, Kernel Tuner replaces it by its value.
FUNCTION = "kernel_function"

# Each kernel's file, and the function behind each of its variants.
SOURCES = {
    HEADLINE: ("allpairs.cu", {"": "allpairs"}),
    "ljforce": ("ljforce.cu", {"": "ljforce"}),
    "reduce": ("reduce.cu", {"scalar": "reduce<1>", "vec4": "reduce<4>"}),
    "transpose": (
        "transpose.cu",
        {
            "direct": "transpose_direct",
            "tiled4": "transpose_tiled<4>",
            "tiled8": "transpose_tiled<8>",
        },
    ),
}

Json = dict[str, Any]


@dataclass
class Run:
    """One search by Kernel Tuner."""

    kernel: str
    strategy: str
    compiles_each: bool
    backend: str
    config: str
    own_time_ms: float  # the winner's, as Kernel Tuner measured it
    tried: int
    wall_ms: float
    compile_ms: float
    benchmark_ms: float

    @property
    def method(self) -> str:
        budget = "" if self.strategy == BRUTE_FORCE else f" ({BUDGET})"
        each = ", compiling every candidate" if self.compiles_each else ""
        return f"Kernel Tuner, {self.strategy}{budget}{each}"


class Space:
    """What `peers --space` wrote, in Kernel Tuner's terms."""

    def __init__(self, kernel: str, folder: Path) -> None:
        numpy = import_module("numpy")
        file, functions = SOURCES[kernel]
        written = json.loads((folder / "space.json").read_text())
        arrays = [*sorted(folder.glob("input*")), folder / "output"]
        self.kernel = kernel
        self.source = (ROOT / "kernels" / file).read_text()
        self.arguments = [numpy.uint64(side) for side in written["size"]]
        self.arguments += [numpy.fromfile(path, numpy.uint8) for path in arrays]

        self.launches: dict[tuple[Any, ...], Json] = {}
        for launch in written["launches"]:
            texts = dict(pair.split("=") for pair in launch["config"].split(","))
            function = functions[texts.pop("variant", "")]
            self.launches[(function, *map(int, texts.values()))] = launch
        self.axes = {
            name: sorted({key[i] for key in self.launches})
            for i, name in enumerate([FUNCTION, *texts])
        }

    def key(self, params: Json) -> tuple[Any, ...]:
        return tuple(params[name] for name in self.axes)

    def launch(self, params: Json) -> Json:
        return self.launches[self.key(params)]


def search(space: Space, backend: str, strategy: str, seed: int, compiles_each: bool) -> Run:
    def is_candidate(params: Json) -> bool:
        return space.key(params) in space.launches

    kernel_tuner = import_module("kernel_tuner")
    random.seed(seed)
    import_module("numpy").random.seed(seed)
    if backend == "cupy":
        # Or this search would get the last one's compiled kernels for nothing.
        import_module("cupy").clear_memo()
    start = time.perf_counter()
    results, environment = kernel_tuner.tune_kernel(
        FUNCTION,
        space.source,
        lambda params: space.launch(params)["grid"],
        space.arguments,
        space.axes,
        grid_div_x=1,
        grid_div_y=1,
        restrictions=is_candidate,
        smem_args={"size": lambda params: space.launch(params)["shared_bytes"]},
        lang=backend,
        defines=None if compiles_each else {},
        compiler_options=["--std=c++17", f"-I{ROOT / 'kernels'}"],
        strategy=strategy,
        strategy_options=None if strategy == BRUTE_FORCE else {"max_fevals": BUDGET},
        quiet=True,
    )
    wall_ms = 1e3 * (time.perf_counter() - start)
    best = environment["best_config"]
    return Run(
        kernel=space.kernel,
        strategy=strategy,
        compiles_each=compiles_each,
        backend=backend,
        config=space.launch(best)["config"],
        own_time_ms=float(best["time"]),
        tried=len({space.launch(result)["config"] for result in results}),
        wall_ms=wall_ms,
        compile_ms=sum(result.get("compile_time", 0) for result in results),
        benchmark_ms=sum(result.get("benchmark_time", 0) for result in results),
    )


def plan(kernel: str, options: argparse.Namespace) -> list[tuple[str, int, bool]]:
    """Each search's strategy, its seed, and whether it compiles every candidate."""
    steps = [(BRUTE_FORCE, 0, False)]
    steps += [
        (strategy, seed, False) for seed in range(options.rival_seeds) for strategy in BUDGETED
    ]
    return [*steps, (BRUTE_FORCE, 0, True)] if kernel == HEADLINE and options.recompile else steps


def search_all(kernel: str, folder: Path, backend: str, options: argparse.Namespace) -> None:
    """Runs in a process of its own, and logs each search as it ends, so that a crash loses one."""
    sys.stdout = sys.stderr
    os.chdir(folder)  # Kernel Tuner leaves a failed candidate's source here.
    os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUDA_CACHE_DISABLE="1")
    space = Space(kernel, folder)
    for step in plan(kernel, options):
        run = search(space, backend, *step)
        with (folder / "runs").open("a") as log:
            print(json.dumps(asdict(run)), file=log)


def run_kernel_tuner(kernel: str, options: argparse.Namespace) -> list[Run]:
    """The searches that finished, with the first backend that works."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([options.program, kernel, "--space", folder], check=True)
        for backend in options.backends:
            print(f"peers: Kernel Tuner on {kernel}, through {backend}", file=sys.stderr)
            worker = multiprocessing.get_context("spawn").Process(
                target=search_all, args=(kernel, folder, backend, options)
            )
            worker.start()
            worker.join(options.timeout)
            timed_out = worker.is_alive()
            worker.kill()
            worker.join()
            if timed_out:
                print(f"peers: {kernel} ran past --timeout", file=sys.stderr)
            if timed_out or (folder / "runs").exists():
                break
        (folder / "runs").touch()
        return [Run(**json.loads(line)) for line in (folder / "runs").read_text().splitlines()]


def run_peers(runs: list[Run], options: argparse.Namespace) -> Json:
    """Lets the peers program print its tables, and returns its figures."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "figures.json"
        command = [options.program, "--json", path, *([] if options.suite else options.kernels)]
        command += [f"--seeds={options.seeds}", f"--processes={options.processes}"]
        command += [f"--fresh={kernel}" for kernel in options.kernels]
        command += [f"--rival={run.kernel}:{run.method}:{run.config}" for run in runs]
        subprocess.run(command, check=False)
        if not path.exists():
            return {"error": "the peers program failed", "kernels": []}
        figures: Json = json.loads(path.read_text())
        return figures


def median_cell(records: list[Json], field: str, digits: int = 1) -> str:
    values = [record[field] for record in records if field in record]
    return f"{statistics.median(values):,.{digits}f}" if values else ""


def print_comparison(entry: Json, runs: list[Run]) -> None:
    print(f"\n### {entry['kernel']}, {entry['candidates']} candidates\n")
    print(
        "| Method | Runs | Tried | Wall (ms) | Compiling (ms) | Benchmarking (ms) "
        "| Winner (µs) | Regret | Worst |\n| --- |" + " ---: |" * 8
    )
    for method in dict.fromkeys(pick["method"] for pick in entry["picks"]):
        picks = [pick for pick in entry["picks"] if pick["method"] == method]
        costs = [asdict(run) for run in runs if run.method == method] or picks
        regrets = [pick["regret"] for pick in picks]
        cells = [
            method,
            str(len(picks)),
            median_cell(costs, "tried", 0),
            *(median_cell(costs, field) for field in ("wall_ms", "compile_ms", "benchmark_ms")),
            f"{1e3 * statistics.geometric_mean(pick['time_ms'] for pick in picks):.2f}",
            f"{statistics.geometric_mean(regrets):.4f}",
            f"{max(regrets):.4f}",
        ]
        print(f"| {' | '.join(cells)} |")

    fresh = [pick["wall_ms"] for pick in entry["picks"] if pick["method"] == FRESH]
    brute = [run.benchmark_ms for run in runs if run.strategy == BRUTE_FORCE]
    if fresh and brute:
        print(
            f"\nIn a fresh process gridtune takes 1/{min(brute) / statistics.median(fresh):.1f} "
            f"of brute force's benchmarking time ({min(brute):.0f} ms)."
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--program", type=Path, default=ROOT / "build/bench/peers", help="from make bench")
    add("--json", type=Path, help="write every figure here")
    add("--kernels", nargs="+", choices=SOURCES, default=list(SOURCES), help="for Kernel Tuner")
    add(
        "--suite",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="also measure gridtune's regret on the rest of the suite",
    )
    add(
        "--recompile",
        action=argparse.BooleanOptionalAction,
        default=True,
        help=f"also let Kernel Tuner compile every candidate of {HEADLINE}, its default",
    )
    add("--seeds", type=int, default=5, help="gridtune's tunes of each kernel")
    add("--processes", type=int, default=10, help="fresh ones, for gridtune")
    add("--rival-seeds", type=int, default=5, help="runs of each budgeted strategy")
    add("--backends", nargs="+", default=["cupy", "nvcuda"], help="Kernel Tuner's, tried in order")
    add("--timeout", type=float, default=300, help="seconds for Kernel Tuner on one kernel")
    options = parser.parse_args()
    options.program = options.program.resolve()
    if not options.program.is_file():
        parser.error(f"there is no {options.program}; run make bench")
    try:
        options.version = metadata.version("kernel_tuner")
    except metadata.PackageNotFoundError:
        parser.error("Kernel Tuner is missing; run pip install -r bench/requirements.txt")
    return options


def main() -> int:
    options = parse_options()
    runs: list[Run] = []
    for kernel in options.kernels:
        try:
            runs += run_kernel_tuner(kernel, options)
        except subprocess.CalledProcessError:
            traceback.print_exc(0)
    figures = run_peers(runs, options)
    figures["kernel_tuner"] = {"version": options.version, "runs": [asdict(run) for run in runs]}
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1) + "\n")

    backends = ", ".join(sorted({run.backend for run in runs})) or "every search failed"
    print(f"\n## Beside Kernel Tuner {options.version} ({backends})")
    for entry in figures["kernels"]:
        if entry["kernel"] in options.kernels and entry["picks"]:
            print_comparison(entry, [run for run in runs if run.kernel == entry["kernel"]])
    planned = sum(len(plan(kernel, options)) for kernel in options.kernels)
    failed = any("error" in part for part in [figures, *figures["kernels"]])
    return int(failed or len(runs) < planned)


if __name__ == "__main__":
    sys.exit(main())
