"""`gridtune run` on programs that launch through CuPy and PyTorch."""

import json
import os
import pathlib
import shutil
import subprocess
import sys

import pytest

PROGRAM = pathlib.Path(__file__).with_name("unedited.py")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]

# Each process gets a summary of its own.
RUN = 'exec "$GRIDTUNE_BUILD/bin/gridtune" run --summary "$0-$$.json" --mode "$0" -- "$@"'


@pytest.mark.parametrize(("framework", "ranks"), [("cupy", 1), ("torch", 1), ("cupy", 2)])
def test_a_variant_is_served(framework: str, ranks: int, tmp_path: pathlib.Path) -> None:
    pytest.importorskip(framework)
    if ranks > 1 and not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    settings = {"GRIDTUNE_CACHE": str(tmp_path / "cache.db"), "CUPY_COMPILE_WITH_PTX": "1"}
    for mode, starter in [("tune", []), ("cached", MPIRUN if ranks > 1 else [])]:
        subprocess.run(
            [*starter, "sh", "-c", RUN, mode, sys.executable, str(PROGRAM), framework],
            cwd=tmp_path,
            env=os.environ | settings,
            timeout=120,
            check=True,
        )
    served = [
        kernel["served"]
        for summary in tmp_path.glob("cached-*.json")
        for kernel in json.loads(summary.read_text())["kernels"]
        if kernel["kernel"] == "mix"
    ]
    assert served == [10] * ranks
