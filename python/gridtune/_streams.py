"""Orders a launch with the other streams that its arrays are in use on."""

import contextlib
import ctypes
import functools
from collections.abc import Iterable, Iterator

from ._report import Error

LEGACY = 1  # the default stream, for which 0 stands too
DISABLE_TIMING = 2


@functools.cache
def driver() -> ctypes.CDLL:
    """The library has loaded it already."""
    return ctypes.CDLL("libcuda.so.1")


def check(result: int) -> None:
    if result:
        error = Error(f"cannot wait for an array's stream: CUDA error {result}")
        error.status = "GRIDTUNE_ERROR_CUDA"
        raise error


def enter(device: int) -> None:
    """A new thread has no context until something launches from it."""
    context = ctypes.c_void_p()
    check(driver().cuCtxGetCurrent(ctypes.byref(context)))
    if not context:
        check(driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
        check(driver().cuCtxSetCurrent(context))


def is_capturing(stream: int) -> bool:
    status = ctypes.c_int()
    failure = driver().cuStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status))
    return not failure and status.value != 0


def order(first: int, then: int) -> None:
    event = ctypes.c_void_p()
    check(driver().cuEventCreate(ctypes.byref(event), DISABLE_TIMING))
    try:
        # The event cannot be recorded on a stream of another context.
        if driver().cuEventRecord(event, ctypes.c_void_p(first)):
            check(driver().cuStreamSynchronize(ctypes.c_void_p(first)))
        else:
            check(driver().cuStreamWaitEvent(ctypes.c_void_p(then), event, 0))
    finally:
        driver().cuEventDestroy_v2(event)


@contextlib.contextmanager
def joined(stream: int, streams: Iterable[int], device: int) -> Iterator[None]:
    """What is queued meanwhile on `stream` follows the others' work, and precedes their next."""
    others = {each or LEGACY for each in streams} - {stream or LEGACY}
    if not others:
        yield
        return
    enter(device)
    in_graph, captured = is_capturing(stream), set(filter(is_capturing, others))
    if captured and not in_graph:
        raise ValueError("an array's stream is being captured, but not the launch's; pass stream=")
    # A graph cannot wait for work outside it, and a stream that waited for it could not end.
    for other in captured if in_graph else others:
        order(other, stream)
    yield
    for other in () if in_graph else others:
        order(stream, other)
