"""Finds the fastest launch configuration of a CUDA kernel, stores it and serves it.

    scale = gridtune.wrap(cupy.RawKernel(source, "scale"), block=256, grid_stride=True)
    scale(n, n, 2.0, gridtune.inout(x))  # the extent, then the kernel's arguments

The first call at each size tunes, unless the winner is cached. Later calls only launch.
"""

from ._kernel import Kernel
from ._native import Marked, inout, out, scratch, strided, zeroed
from ._native import version as __version__
from ._register import compile, wrap
from ._report import CompileError, Error, InvalidError, NoGPUError
from ._results import Plan, Result
from ._settings import configure

__all__ = [
    "CompileError",
    "Error",
    "InvalidError",
    "Kernel",
    "Marked",
    "NoGPUError",
    "Plan",
    "Result",
    "__version__",
    "compile",
    "configure",
    "inout",
    "out",
    "scratch",
    "strided",
    "wrap",
    "zeroed",
]
