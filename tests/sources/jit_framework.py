"""jit_framework.py CUBIN PTX [CACHED]: has the hooks of `gridtune run` follow a stand-in for CuPy.

Its compiler gives CUBIN and PTX, and its cache has CACHED. It prints what it compiles and loads.
The suite installs this file as cupy/cuda/compiler.py too.
"""

import importlib
import pathlib
import sys
import types


def read(index: int) -> bytes:
    return pathlib.Path(sys.argv[index]).read_bytes()


class Module:
    def load(self, cubin: bytes) -> None:
        print("loads", "the cached one" if sys.argv[3:] and cubin == read(3) else "the new one")


class _NVRTCProgram:
    ptr = 2

    def compile(self, options: tuple[str, ...], log_stream: None) -> tuple[bytes, None]:
        print("compiles")
        return read(1), None


function = types.SimpleNamespace(__name__="function", Module=Module)
nvrtc = types.SimpleNamespace(getPTX=read)
compile_using_nvcc = None


def _compile_with_cache_cuda(
    options: tuple[str, ...], log_stream: None = None, cache_in_memory: bool = False
) -> None:
    is_cached = sys.argv[3:] and not cache_in_memory
    function.Module().load(read(3) if is_cached else _NVRTCProgram().compile(options, None)[0])


if __name__ == "__main__":
    importlib.import_module("cupy.cuda.compiler")._compile_with_cache_cuda(("-ftz=true",))
