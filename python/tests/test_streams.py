"""A launch is ordered with the stream of each of its arrays."""

import concurrent.futures
import ctypes

import gridtune
import numpy
import pytest
import stand_ins
from gridtune import _streams, inout, out
from gridtune._frameworks import Foreign
from stand_ins import CUPY, SCALE, TORCH, CupyArray, OtherArray, RawKernel, Stream, Tensor

N = 1000
Waits = list[tuple[int, int]]


@pytest.fixture
def waits(monkeypatch: pytest.MonkeyPatch) -> Waits:
    """Each stream that was waited for, and the one that waited.

    The scripted driver puts work off until something waits for it, which here the host does.
    """
    driver, recorded, found = _streams.driver(), {}, []
    record = driver.cuEventRecord

    def note_record(event: Foreign, stream: Foreign) -> int:
        recorded[event.value] = stream.value or 0
        return int(record(event, stream))

    def wait(stream: Foreign, event: Foreign, flags: int) -> int:
        found.append((recorded[event.value], stream.value or 0))
        first = ctypes.c_void_p(recorded[event.value])
        return 0 if _streams.is_capturing(found[-1][0]) else int(driver.cuStreamSynchronize(first))

    monkeypatch.setattr(driver, "cuEventRecord", note_record)
    monkeypatch.setattr(driver, "cuStreamWaitEvent", wait, raising=False)
    return found


def echo_kernel() -> gridtune.Kernel:
    gridtune.configure(mode="off")
    source = 'extern "C" __global__ void echo(char *out, float *value) {}'
    return gridtune.wrap(RawKernel(source, "echo", size=8), block=32)


def on(stream: int | None) -> OtherArray:
    return OtherArray(numpy.ones(N, "float32"), stream=stream)


def test_a_later_array_s_stream_is_waited_for_and_then_waits(waits: Waits) -> None:
    first, second, echo = Stream().ptr, Stream().ptr, echo_kernel()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:  # whose thread has no context
        pool.submit(echo, 1, out(on(first)), on(second)).result()
    assert waits == [(second, first), (first, second)]
    waits.clear()
    echo(1, out(CupyArray(numpy.ones(N))), on(second))
    assert waits == [(second, CUPY.stream.ptr), (CUPY.stream.ptr, second)]


def test_one_stream_needs_no_wait(waits: Waits) -> None:
    stream, echo = Stream().ptr, echo_kernel()
    echo(1, out(on(stream)), on(stream))
    echo(1, out(on(None)), on(stream))
    echo(1, out(on(1)), on(None), stream=0)
    assert not waits


@pytest.mark.usefixtures("waits")
def test_a_tune_and_a_launch_see_what_the_array_s_stream_has_yet_to_write() -> None:
    own, other = Stream(), Stream()
    scale, x = gridtune.wrap(RawKernel(SCALE, "scale"), block=256), on(own.ptr)
    scale(N, N, 2, inout(x))
    assert (x.host == 1).all()
    scale.tune(N, N, 2, inout(x), stream=other, keys=(1,))
    assert (x.host == 2).all()
    scale(N, N, 3, inout(x))
    scale(N, N, 5, inout(x), stream=other)
    assert (x.host == 30).all()


def test_two_frameworks_streams_are_ordered_at_every_launch(waits: Waits) -> None:
    echo, x, y = echo_kernel(), CupyArray(numpy.ones(N)), Tensor(numpy.ones(N, "float32"))
    for _ in range(2):
        echo(1, out(x), y)
    assert waits == [(TORCH.stream.ptr, CUPY.stream.ptr), (CUPY.stream.ptr, TORCH.stream.ptr)] * 2


def test_a_capture_is_joined_only_by_streams_that_are_in_one(waits: Waits) -> None:
    launching, other, echo = Stream(), Stream(), echo_kernel()
    arguments = (1, out(on(launching.ptr)), on(other.ptr))
    captured = stand_ins.count("captured")
    with launching.capture():
        echo(*arguments)
        assert (waits, stand_ins.count("captured")) == ([], captured + 1)
        with other.capture():
            echo(*arguments)
    assert waits == [(other.ptr, launching.ptr)]
    with other.capture(), pytest.raises(ValueError, match="is being captured"):
        echo(*arguments)
