"""Tuning and launching wrapped kernels."""

import concurrent.futures
import gc
import logging
import os
import pathlib
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable

import gridtune
import numpy
import pandas  # type: ignore[import-untyped, import-not-found, unused-ignore]
import pytest
import stand_ins
from gridtune import inout
from gridtune._frameworks import Foreign
from stand_ins import BEST_BLOCK, CUPY, SCALE, TORCH, CupyArray, RawKernel, Stream, Tensor, keywords

N = 5000
VALUES = numpy.arange(1, N + 1, dtype="float32")


def wrap(**options: object) -> gridtune.Kernel:
    return gridtune.wrap(RawKernel(SCALE, "scale"), **keywords(**{"block": 256, **options}))


def array() -> CupyArray:
    return CupyArray(VALUES.copy())


def tune(kernel: gridtune.Kernel, **options: object) -> gridtune.Result:
    return kernel.tune(N, numpy.uint32(N), numpy.float32(2), inout(array()), **keywords(**options))


def test_imports_no_framework_and_needs_no_gpu() -> None:
    program = """if True:
        import sys, types, gridtune
        assert not {"cupy", "torch", "cuda", "numpy"} & sys.modules.keys()
        Kernel = type("Kernel", (), {"handle": 8})
        sys.modules["cuda.core"] = types.SimpleNamespace(Kernel=Kernel)
        gridtune.wrap(Kernel())"""
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", program], env=hidden, capture_output=True)
    assert b"NoGPUError: there is no usable GPU" in run.stderr


@pytest.mark.parametrize(
    ("kernel", "make"),
    [
        (lambda: RawKernel(SCALE, "scale"), CupyArray),
        (lambda: stand_ins.TorchKernel("scale"), Tensor),
        (lambda: stand_ins.CoreKernel("scale"), stand_ins.CoreBuffer),
        (lambda: stand_ins.CoreKernel("scale"), stand_ins.OtherArray),
    ],
)
def test_tunes_once_and_applies_each_call_once(kernel: Callable[[], object], make: Foreign) -> None:
    scale, x = gridtune.wrap(kernel(), block=256), make(VALUES.copy())
    assert scale.lookup(N).origin == "baseline"
    scale(N, numpy.uint32(N), numpy.float32(2), inout(x))
    launches = stand_ins.count("launches")
    scale(N - 1, numpy.uint32(N), numpy.float32(3), inout(x))
    assert (x.get() == 6 * VALUES).all()
    assert stand_ins.count("launches") == launches + 1
    assert [result.outcome for result in scale.results] == ["tuned"]
    assert scale.lookup(N)[1:4] == ("exact", (79, 1, 1), (BEST_BLOCK, 1, 1))


def test_each_bucket_and_key_is_tuned() -> None:
    scale, x = wrap(), inout(array())
    for extent, keys in [(4096, ()), (6143, ()), (6144, ()), (6144, (1,)), (6144, (1,)), (0, ())]:
        scale(extent, N, 1.5, x, keys=keys)
    assert [result.outcome for result in scale.results] == ["tuned"] * 3 + ["skipped"]


def test_typed_scalars_of_an_untyped_kernel_need_no_python(monkeypatch: pytest.MonkeyPatch) -> None:
    scale, x = gridtune.wrap(stand_ins.TorchKernel("scale"), block=256), Tensor(VALUES.copy())
    scale(N, numpy.int32(N), numpy.float32(2), inout(x))
    for factor in (2, 2.0, numpy.float64(2)):
        with pytest.raises(TypeError, match="argument 2"):
            scale(N, numpy.int32(N), factor, inout(x))
    monkeypatch.setattr(scale, "_call", None)
    scale(N, numpy.int32(N), numpy.float32(2), inout(x))
    assert (x.get() == 4 * VALUES).all()


def test_a_tuned_launch_runs_none_of_the_package_s_python(monkeypatch: pytest.MonkeyPatch) -> None:
    scale, x = wrap(), array()
    scale(N, numpy.int32(N), numpy.float32(2), inout(x))
    monkeypatch.setattr(scale, "_call", None)
    scale((N, 1), numpy.int32(N), numpy.float32(2), inout(x), stream=CUPY.stream, keys=(0,))
    scale(N, N, 2, x, shared_bytes=16)
    assert (x.get() == 8 * VALUES).all()


def outcome(kernel: object, **options: object) -> str:
    gridtune.configure()
    return tune(gridtune.wrap(kernel, block=256, **keywords(**options))).outcome


def twice(make: Callable[[], object], **options: object) -> list[str]:
    return [outcome(make(), **options) for _ in range(2)]


def test_winners_are_cached_by_code() -> None:
    assert twice(lambda: RawKernel(SCALE, "scale")) == ["tuned", "cached"]
    assert outcome(RawKernel(SCALE + " ", "scale")) == "tuned"
    assert outcome(RawKernel(SCALE, "scale", ("-G",))) == "tuned"
    assert twice(stand_ins.ObjectCode, name="scale") == ["tuned", "cached"]
    assert twice(lambda: stand_ins.TorchKernel("scale")) == ["tuned", "tuned"]
    assert twice(lambda: stand_ins.TorchKernel("scale"), name="a", version="1")[1] == "cached"


@pytest.mark.parametrize("spelling", ["-I{}", "-I {}", "--include-path={}", "-I\0{}"])
def test_the_key_covers_the_headers(tmp_path: pathlib.Path, spelling: str) -> None:
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/outer.h").write_text('#include "inner.h"\n#include <sub/outer.h>')
    source = "#include <cuda_fp16.h>\n # include <sub/outer.h>\n" + SCALE.replace("float", "real")

    def make() -> RawKernel:
        return RawKernel(source, "scale", tuple(spelling.format(tmp_path).split("\0")))

    for edit in ("", "// edited"):
        (tmp_path / "sub/inner.h").write_text("typedef float real;" + edit)
        assert twice(make) == ["tuned", "cached"]
    assert repr(gridtune.wrap(make())).endswith("(uint32, float32, pointer)>")
    recompiled = make()
    recompiled.num_regs += 1
    assert outcome(recompiled) == "tuned"


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (lambda text: RawKernel(text, "scale"), "#include CHOSEN\n" + SCALE),
        (lambda _: stand_ins.TorchKernel("scale"), '#include "elsewhere.h"\n' + SCALE),
        (lambda _: stand_ins.TorchKernel("scale"), "#ifdef FAST\n#endif\n" + SCALE),
        (lambda _: stand_ins.CoreKernel("scale"), SCALE.replace("{}", "{ x[TILE] = 0; }")),
    ],
)
def test_what_depends_on_unseen_headers_or_macros_is_cached_only_with_a_version(
    make: Callable[[str], object], source: str, caplog: pytest.LogCaptureFixture
) -> None:
    assert twice(lambda: make(source), name="scale", source=source, version="1")[1] == "cached"
    assert twice(lambda: make(SCALE), name="scale", source=SCALE)[1] == "cached"
    assert "pass a version=" not in caplog.text
    assert twice(lambda: make(source), name="scale", source=source) == ["tuned", "tuned"]
    assert "pass a version=" in caplog.text


def test_cached_mode_and_pins_run_no_trial() -> None:
    gridtune.configure(mode="cached")
    scale, launches = wrap(), stand_ins.count("launches")
    scale(N, N, 2.0, inout(array()))
    gridtune.configure()
    scale = wrap()
    scale.pin({"block_size_x": 512})
    scale(N, N, 2.0, inout(array()))
    assert scale.lookup(N).block == (512, 1, 1)
    assert stand_ins.count("launches") == launches + 2
    scale.pin(None)
    scale(N, N, 2.0, inout(array()))
    assert scale.lookup(N).block == (BEST_BLOCK, 1, 1)


def test_the_description_reaches_the_library() -> None:
    listed = wrap(block=(8, 8), blocks=[(8, 8), (32, 4), 32], items_per_thread=(2, 1))
    assert tune(listed).candidates == 3
    plan = wrap(block=(8, 8), items_per_thread=(2, 1), shared_bytes=8, shared_per_thread=4)
    assert plan.lookup((64, 64))[2:] == ((4, 8, 1), (8, 8, 1), 264)
    assert tune(wrap(min_threads=128, max_threads=512, powers_of_two=True)).candidates == 3
    assert tune(wrap(grid_stride=True), effort="exhaustive").config["grid_multiple"] == 2


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: gridtune.wrap(print), TypeError, "wrap takes CuPy's RawKernel"),
        (lambda: wrap(grid_strides=True), TypeError, "grid_strides"),
        (lambda: wrap(block=2**32 + 32), ValueError, "block must be from 1"),
        (lambda: wrap(block=2048), gridtune.Error, "scale"),
        (lambda: wrap().pin("colour=3"), gridtune.InvalidError, "colour"),
        (lambda: wrap()(N, N, 2.0, array()), gridtune.Error, "mark each array"),
        (lambda: gridtune.configure(mode="fast"), ValueError, "mode"),  # type: ignore[arg-type]
        (lambda: gridtune.wrap(stand_ins.CoreKernel("a"), version="1"), TypeError, "needs name="),
    ],
)
def test_mistakes(action: Callable[[], object], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize("framework", [CUPY, TORCH])
def test_launches_into_the_graph_of_the_current_stream(
    framework: Foreign,
) -> None:
    scale, x, other = wrap(), framework.array(VALUES.copy()), Stream()
    scale(N, N, 2.0, inout(x))
    for stream, given in [(framework.stream, None), (other, other), (other, other.ptr)]:
        captured = stand_ins.count("captured")
        with stream.capture():
            scale(N, N, 2.0, inout(x), stream=given)
            scale([N], N, 2.0, inout(x), stream=given)  # a list is read in Python
        assert stand_ins.count("captured") == captured + 2
    assert (x.get() == 2 * VALUES).all()


def test_an_untuned_size_in_a_capture_is_tuned_later(caplog: pytest.LogCaptureFixture) -> None:
    scale, x, captured = wrap(), array(), stand_ins.count("captured")
    with CUPY.stream.capture():
        scale(N, N, 2.0, inout(x))
    assert stand_ins.count("captured") == captured + 1
    assert "tune before it begins (launching it untuned)" in caplog.text
    scale(N, N, 2.0, inout(x))
    assert scale.lookup(N).origin == "exact"


def test_input_that_shows_nothing_is_launched_untuned(caplog: pytest.LogCaptureFixture) -> None:
    scale, x = wrap(), CupyArray(numpy.zeros(N, "float32"))
    for _ in range(2):
        scale(N, N, 2.0, inout(x))
    assert caplog.text.count("launching it untuned") == 1
    assert tune(scale).outcome == "tuned"


@pytest.mark.parametrize("framework", [CUPY, TORCH])
def test_scratch_comes_from_the_pool_and_goes_back(
    framework: Foreign, monkeypatch: pytest.MonkeyPatch
) -> None:
    lent = []

    def lend(size: int) -> object:
        block = framework.allocate(size)
        lent.append((size, weakref.ref(block)))
        return block

    def refuse(size: int) -> object:
        raise MemoryError

    x = framework.array(VALUES.copy())
    monkeypatch.setattr(framework, "lend", lend)
    wrap(tag="another stream").tune(N, N, 2.0, inout(x), stream=Stream())
    assert not lent
    wrap().tune(N, N, 2.0, inout(x))
    assert max(size for size, _ in lent) >= x.nbytes
    assert not any(block() for _, block in lent)
    monkeypatch.setattr(framework, "lend", refuse)
    assert wrap(tag="a full pool").tune(N, N, 2.0, inout(x)).outcome == "tuned"
    assert (x.get() == VALUES).all()


def test_ctrl_c_stops_a_tune_and_restores_the_arrays() -> None:
    gridtune.configure(effort="exhaustive")
    scale, x = wrap(grid_stride=True), array()
    stand_ins.script.script_signal_after(20, signal.SIGINT)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        scale(N, N, 2.0, inout(x))
    signal.signal(signal.SIGINT, previous)
    assert (x.get() == VALUES).all()
    scale(N, N, 2.0, inout(x))
    assert [result.outcome for result in scale.results] == ["tuned"]


def test_a_tune_does_not_hold_the_gil_and_outlives_a_release() -> None:
    scale = wrap()
    stand_ins.script.script_pause()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        tuning = pool.submit(tune, scale)
        while not stand_ins.count("paused") and not tuning.done():
            threading.Event().wait(0.001)
        was_paused = stand_ins.count("paused")
        scale.release()
        stand_ins.script.script_resume()
    assert was_paused
    with pytest.raises(ValueError, match="released"):
        scale(N, N, 2.0, inout(array()))
    assert tuning.result().outcome == "tuned"


def test_threads_share_a_kernel() -> None:
    scale, arrays = wrap(), [array() for _ in range(4)]

    def work(x: CupyArray) -> None:
        stream = Stream()
        for _ in range(5):
            scale(N, N, 2.0, inout(x), stream=stream)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, arrays))
    assert all((x.get() == 32 * VALUES).all() for x in arrays)
    assert [result.outcome for result in scale.results].count("tuned") == 1


def test_logs_through_logging(caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.INFO, "gridtune")
    tune(wrap(name="100%s"), effort="exhaustive")
    lines = [text for _, level, text in caplog.record_tuples if level == logging.INFO]
    assert any(line.startswith("100%s: tuned after") for line in lines)
    assert "declare powers_of_two=True" in caplog.text


def test_trials_are_plain_records_also_when_cached() -> None:
    result = tune(wrap(), effort="exhaustive")
    trials = pandas.DataFrame(result.trials).set_index("block_size_x")
    assert len(trials) == result.candidates == 32
    measured = trials[trials.outcome == "measured"]
    assert measured.time_ms.idxmin() == result.config["block_size_x"] == BEST_BLOCK
    assert trials.outcome[stand_ins.WRONG_BLOCK] == "wrong"
    assert pandas.DataFrame([result]).baseline_ms[0] == pytest.approx(0.6, rel=0.05)
    assert result.cold_ms == pytest.approx(result.time_ms, rel=0.05)
    assert result.cold_baseline_ms == pytest.approx(0.6, rel=0.05)
    gridtune.configure()
    assert len(tune(wrap()).trials) == 32


def test_heat_map() -> None:
    result = tune(wrap(grid_stride=True, name="<script>"), effort="exhaustive")
    page = result._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert page.count("&#9733;") == 1 and "&times;" in page
    assert result.heat_map(y="block_size_x").count("<tr>") == 2 + 32
    with pytest.raises(ValueError, match="no axis 'colour'"):
        result.heat_map("colour")


def test_a_kernel_keeps_what_it_wraps_until_it_is_released() -> None:
    core = stand_ins.CoreKernel("scale")
    is_alive = weakref.ref(core)
    with gridtune.wrap(core, block=256) as scale, gridtune.wrap(core, block=256) as twin:
        del core
        twin.release()
        gc.collect()
        assert is_alive() and tune(scale).outcome == "tuned"
    assert not is_alive()


def test_launches_leak_no_reference() -> None:
    scale, x = wrap(), array()
    scale(N, N, 1.5, inout(x))
    watched = (scale, x, x.data.ptr, CUPY.stream, CUPY.stream.ptr, gridtune.Marked)
    before = list(map(sys.getrefcount, watched))
    for extent in [N, [N]] * 10:
        scale(extent, N, 1.0, inout(gridtune.strided(x)))  # type: ignore[arg-type]
    assert list(map(sys.getrefcount, watched)) == before
