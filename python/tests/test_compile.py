"""Kernels from source. The real NVRTC compiles them, and the scripted driver's `scale` runs."""

import gc
from typing import Any

import gridtune
import numpy
import pytest
import stand_ins
from stand_ins import BEST_BLOCK, CupyArray, keywords

N = 5000
VALUES = numpy.arange(1, N + 1, dtype="float32")
SOURCE = """
#include "real.h"
template <int UNROLL> __global__ void scale(unsigned n, real factor, real *x) {
    static_assert(THREADS != 128, "not this one");
    x[threadIdx.x] *= factor * SIGN;
}"""


def compile(**options: object) -> gridtune.Kernel:
    usual = {
        "params": {"THREADS": [256, 128, 64, 32], "UNROLL": range(1, 3)},
        "constraints": ["THREADS * UNROLL != 64 || UNROLL == 1"],
        "block": "THREADS",
        "headers": {"real.h": "typedef float real;"},
        "options": ["-DSIGN=1"],
    }
    return gridtune.compile(SOURCE, "scale<UNROLL>", **keywords(**{**usual, **options}))


def test_tunes_parameters_and_a_cached_start_compiles_nothing() -> None:
    results = []
    for _ in range(2):
        gridtune.configure(effort="exhaustive")
        scale, x = compile(), CupyArray(VALUES.copy())
        scale(N, N, 2, gridtune.inout(x))
        assert (x.get() == 2 * VALUES).all()
        assert scale.lookup(N).config["THREADS"] == BEST_BLOCK
        results += scale.results
    first, second = results
    assert (first.outcome, len(first.trials), first.compiled > 0) == ("tuned", 7, True)
    assert (second.outcome, second.compiled) == ("cached", 0)
    failed = [trial for trial in first.trials if trial["outcome"] == "compile_failed"]
    assert [trial["THREADS"] for trial in failed] == [128, 128]
    assert "not this one" in failed[0]["reason"]


def test_a_header_tells_what_a_pointer_points_to() -> None:
    with pytest.raises(TypeError, match="pointer to float32"):
        compile()(N, N, 2, gridtune.inout(CupyArray(VALUES.astype("float64"))))


def test_the_baseline_and_expressions() -> None:
    scale = compile(
        baseline={"THREADS": 64, "UNROLL": 2}, items_per_thread="UNROLL", shared_bytes=8
    )
    assert scale.lookup(1280)[2:] == ((10, 1, 1), (64, 1, 1), 8)
    scale.pin({"THREADS": 32, "UNROLL": 1})
    assert scale.lookup(1280).grid == (40, 1, 1)


def test_a_block_of_integers_is_only_the_baseline() -> None:
    scale = compile(params={"THREADS": [1], "UNROLL": [1]}, block=256)
    assert scale.lookup(N).block == (256, 1, 1)
    scale(N, N, 2, gridtune.inout(CupyArray(VALUES.copy())))
    assert scale.lookup(N).block == (BEST_BLOCK, 1, 1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"options": []}, gridtune.CompileError, "SIGN"),
        ({"constraints": ["COLOUR > 1"]}, gridtune.InvalidError, "COLOUR"),
        ({"constraints": "THREADS > 1"}, TypeError, "must be a list"),
        ({"params": {"THREADS": 32}}, TypeError, "must be a list"),
        ({"params": {"T": ["pair<a, b>"]}}, ValueError, "comma"),
        ({"headers": {"real.h": "\0"}}, ValueError, "null character"),
    ],
)
def test_mistakes(options: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        compile(**options)


def test_releasing_or_dropping_a_kernel_unloads_its_code() -> None:
    compile().release()  # the library's own kernels stay loaded
    gc.collect()
    before = stand_ins.count("libraries")
    scale = compile()
    assert stand_ins.count("libraries") > before
    scale.release()
    assert stand_ins.count("libraries") == before
    compile()
    assert stand_ins.count("libraries") == before
