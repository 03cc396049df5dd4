"""`gridtune run` on programs that launch what a JIT compiler has made, with no setting."""

import json
import os
import pathlib
import shutil
import subprocess
import sys
from typing import Any as Json

import pytest

PROGRAM = pathlib.Path(__file__).with_name("unedited.py")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]

# Each process gets a summary of its own.
RUN = 'exec "$GRIDTUNE_BUILD/bin/gridtune" run --summary "$0-$$.json" --mode "$0" -- "$@"'


def start(folder: pathlib.Path, framework: str, *before: str) -> None:
    pytest.importorskip(framework.partition("-")[0])
    settings = {name: str(folder / "cache") for name in ("CUPY_CACHE_DIR", "NUMBA_CACHE_DIR")}
    subprocess.run(
        [*before, sys.executable, str(PROGRAM), framework],
        cwd=folder,
        env=os.environ | settings | {"GRIDTUNE_CACHE": str(folder / "winners.db")},
        timeout=120,
        check=True,
    )


def run(folder: pathlib.Path, framework: str, mode: str, *before: str) -> list[Json]:
    """Returns the kernels of each process's summary."""
    start(folder, framework, *before, "sh", "-c", RUN, mode)
    summaries = (json.loads(path.read_text()) for path in folder.glob(f"{mode}-*.json"))
    return [kernel for summary in summaries for kernel in summary["kernels"]]


def served(kernels: list[Json]) -> list[int]:
    return [kernel["served"] for kernel in kernels if "mix" in kernel["symbol"]]


def cached_by_framework(folder: pathlib.Path) -> dict[pathlib.Path, bytes]:
    return {path: path.read_bytes() for path in folder.glob("cache/**/*") if path.is_file()}


@pytest.mark.parametrize("framework", ["cupy", "cuda.core", "numba", "torch"])
def test_a_variant_is_served_and_needs_no_ptx(framework: str, tmp_path: pathlib.Path) -> None:
    run(tmp_path, framework, "tune")
    shutil.rmtree(tmp_path / "winners.db-ptx")
    assert served(run(tmp_path, framework, "cached")) == [10]


@pytest.mark.parametrize(
    "framework", ["cupy", "cupy-nvcc", "cuda.core-cached", "numba", "numba-linked"]
)
def test_a_warm_cache_is_used_and_left_as_it_is(framework: str, tmp_path: pathlib.Path) -> None:
    start(tmp_path, framework)
    before = cached_by_framework(tmp_path)
    run(tmp_path, framework, "tune")
    assert served(run(tmp_path, framework, "cached")) == [10]
    assert before and cached_by_framework(tmp_path) == before


def test_each_rank_is_served(tmp_path: pathlib.Path) -> None:
    if not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    run(tmp_path, "cupy", "tune")
    assert served(run(tmp_path, "cupy", "cached", *MPIRUN)) == [10, 10]


def test_a_library_of_a_vendor_is_named(tmp_path: pathlib.Path) -> None:
    kernels = [each for each in run(tmp_path, "torch", "survey") if each["kernel"] != "mix"]
    reasons = {kernel["reason"] for kernel in kernels}
    assert all("a vendor's library" in reason for reason in reasons), reasons
    assert any("libcublas" in reason for reason in reasons), reasons
