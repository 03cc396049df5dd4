"""Kernel Tuner's strategies, replayed on recorded sweeps and scored as search_quality scores.

It runs in Kernel Tuner's simulation mode, which needs no GPU. For each seed, a candidate's time is
the mean of a few of its recorded samples, drawn at random.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import random
import statistics
import tempfile
import time
import warnings
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

STRATEGIES = [
    "bayes_opt",
    "hybrid_vndx",
    "adaptive_tabu_greywolf",
    "genetic_algorithm",
    "pso",
    "dual_annealing",
    "random_sample",
]

Json = dict[str, Any]


@dataclass
class Score:
    regret: float
    cost: float
    visited: int
    seconds: float


class Recording:
    def __init__(self, path: Path) -> None:
        self.sweep: Json = json.loads(path.read_text())
        self.samples: dict[str, list[float]] = {
            key: entry.get("times", [entry["time"]])
            for key, entry in self.sweep["cache"].items()
            if isinstance(entry.get("time"), (int, float)) and "__error__" not in entry
        }
        self.true_times = {key: statistics.median(times) for key, times in self.samples.items()}

    def key(self, params: Json) -> str:
        return ",".join(str(params[name]) for name in self.sweep["tune_params_keys"])

    def draw(self, path: Path, count: int) -> None:
        """Writes the cache file of one imagined run."""
        cache = {}
        for key, entry in self.sweep["cache"].items():
            cache[key] = {name: entry[name] for name in self.sweep["tune_params_keys"]}
            cache[key].update(compile_time=0, verification_time=0, benchmark_time=0)
            if key in self.samples:
                cache[key]["time"] = statistics.fmean(random.choices(self.samples[key], k=count))
            else:
                cache[key]["time"] = cache[key]["__error__"] = "RuntimeFailedConfig"
        # Kernel Tuner takes a file for complete only if it ends like this.
        path.write_text(json.dumps({**self.sweep, "cache": cache})[:-1] + "\n}")


def replay(recording: Recording, strategy: str, seed: int, options: argparse.Namespace) -> Score:
    def is_candidate(params: Json) -> bool:
        return recording.key(params) in recording.sweep["cache"]

    random.seed(seed)
    import_module("numpy").random.seed(seed)
    sweep = recording.sweep
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        cache = Path(folder) / "cache.json"
        recording.draw(cache, options.samples)
        results, _ = import_module("kernel_tuner").tune_kernel(
            sweep["kernel_name"],
            f"__global__ void {sweep['kernel_name']}() {{}}",
            sweep["problem_size"],
            [],
            {name: sweep["tune_params"][name] for name in sweep["tune_params_keys"]},
            restrictions=is_candidate,
            cache=str(cache),
            simulation_mode=True,
            strategy=strategy,
            strategy_options={"max_fevals": min(options.budget, len(sweep["cache"]))},
            quiet=True,
        )
    true_times = recording.true_times
    read = {
        recording.key(each): each["time"] for each in results if recording.key(each) in true_times
    }
    return Score(
        regret=true_times[min(read, key=read.__getitem__)] / min(true_times.values()),
        cost=options.samples * sum(true_times[key] for key in read) / sum(true_times.values()),
        visited=len(read),
        seconds=time.process_time() - start,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, help="Kernel Tuner's cache files")
    add("--strategy", action="append", help=f"instead of {', '.join(STRATEGIES)}")
    add("--budget", type=int, default=50, help="candidates that a strategy may visit")
    add("--samples", type=int, default=7, help="of each candidate; 7 is Kernel Tuner's default")
    add("--seeds", type=int, default=3, help="for each file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    recordings = [Recording(path) for path in options.files]
    print(
        f"Kernel Tuner {metadata.version('kernel_tuner')}, replayed, {options.seeds} seeds a file"
    )
    print(f"{'strategy':24} {'regret':>7} {'worst':>7} {'cost':>7} {'visited':>8} {'host s':>7}")
    for strategy in options.strategy or STRATEGIES:
        scores = [
            replay(recording, strategy, number * options.seeds + seed, options)
            for number, recording in enumerate(recordings)
            for seed in range(options.seeds)
        ]
        print(
            f"{strategy:24} {statistics.geometric_mean(each.regret for each in scores):7.4f}"
            f" {max(each.regret for each in scores):7.4f}"
            f" {statistics.geometric_mean(each.cost for each in scores):7.3f}"
            f" {statistics.fmean(each.visited for each in scores):8.0f}"
            f" {statistics.fmean(each.seconds for each in scores):7.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
