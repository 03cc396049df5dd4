"""Hands the PTX that JIT compilers make to the library in the driver's place: see preload/jit.h.

A framework compiles, caches and loads just as it does in a plain run. If its cache had the cubin,
a copy is compiled on the side. PTX is handed in with the cubin that was built from it, and is used
only for that machine code. Whatever goes wrong here, the program goes on without the PTX.

Every Python process under `gridtune run` imports this, so it imports next to nothing itself.
"""

from __future__ import annotations

import os
import sys
from _thread import _local

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Foreign = Any  # a framework's object, which has no types here

LIBRARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libcuda.so.1")
LINKED = "-Xptxas=--compile-only"  # how a linker assembles the PTX that it is given


def attempt(action: Callable[..., object], *arguments: object) -> None:
    try:
        action(*arguments)
    except Exception as error:
        if os.environ.get("GRIDTUNE_LOG", "").strip() in ("info", "debug"):
            print(f"gridtune: no PTX from a JIT compiler: {error!r}", file=sys.stderr)


def call(name: str, cubin: bytes, *texts: bytes) -> bool:
    import ctypes

    function = ctypes.CDLL(LIBRARY)[name]
    function.restype = ctypes.c_bool
    return bool(function(cubin, ctypes.c_size_t(len(cubin)), *texts))


def if_ptx_is_lacking(cubin: object, get_it: Callable[[], object]) -> None:
    attempt(lambda: isinstance(cubin, bytes) and call("gridtune_run_lacks_ptx", cubin) and get_it())


def add_ptx(cubin: bytes, ptx: bytes, options: Iterable[str | bytes]) -> None:
    call("gridtune_run_add_ptx", cubin, ptx, ptxas_options(options).encode())


def ptxas_options(options: Iterable[str | bytes]) -> str:
    """Those that NVRTC, nvJitLink and nvcc pass on. Only CUDA 13 records them in a cubin."""
    import re

    words = iter(os.fsdecode(option).strip() for option in options)
    passed: list[str] = []
    for word in words:
        name, value = (*re.split(r"[=\s]+", word, maxsplit=1), "")[:2]
        name = name.lstrip("-") if name.startswith("-") else ""
        if name in ("Xptxas", "ptxas-options"):
            passed += (value or next(words, "")).split(",")
        elif name in ("maxrregcount", "fmad", "Ofc", "Ofast-compile"):
            passed.append(f"{'-' if name == 'Ofc' else '--'}{name}={value or next(words, '')}")
        elif name == "fma":
            passed.append("--fmad=false" if value in ("0", "false") else "--fmad=true")
        elif name in ("G", "g", "device-debug"):
            passed.append("-g")
    return " ".join(passed)


def add_from_nvrtc(nvrtc: Foreign, program: object, options: Iterable[str | bytes]) -> None:
    """With NVRTC's functions as ctypes has them, and a program that has been compiled."""
    import ctypes

    outputs = []
    for kind in ("CUBIN", "PTX"):
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{kind}Size"](program, ctypes.byref(size))
        output = ctypes.create_string_buffer(size.value)
        if not size.value or nvrtc[f"nvrtcGet{kind}"](program, output):
            return
        outputs.append(output.raw)
    add_ptx(outputs[0], outputs[1], options)


def by_name(
    function: Callable[..., object], arguments: Sequence[object], keywords: dict[str, object]
) -> dict[str, Foreign]:
    import inspect

    return inspect.signature(function).bind(*arguments, **keywords).arguments


def follow_cupy(compiler: Foreign) -> None:
    state = _local()
    with_cache, with_nvcc = compiler._compile_with_cache_cuda, compiler.compile_using_nvcc
    with_nvrtc = compiler._NVRTCProgram.compile

    def run_nvrtc(program: Foreign, *arguments: object, **keywords: object) -> object:
        def add() -> None:
            options = by_name(with_nvrtc, (program, *arguments), keywords).get("options", ())
            add_ptx(result[0], compiler.nvrtc.getPTX(program.ptr), options)

        result = with_nvrtc(program, *arguments, **keywords)
        attempt(lambda: if_ptx_is_lacking(result[0], add))
        return result

    def run_nvcc(*arguments: object, **keywords: object) -> object:
        def add() -> None:
            given = by_name(with_nvcc, arguments, keywords)
            ptx = with_nvcc(**{**given, "code_type": "ptx", "log_stream": None})
            add_ptx(cubin, ptx, given.get("options", ()))

        cubin = with_nvcc(*arguments, **keywords)
        if_ptx_is_lacking(cubin, add)
        return cubin

    def compile_module(*arguments: object, **keywords: object) -> object:
        def on_the_side() -> None:
            given = by_name(with_cache, arguments, keywords)
            state.is_on_the_side = True
            try:
                with_cache(**{**given, "cache_in_memory": True, "log_stream": None})
            finally:
                state.is_on_the_side = False

        state.compile_again = on_the_side
        try:
            return with_cache(*arguments, **keywords)
        finally:
            state.compile_again = None

    class Module(compiler.function.Module):  # type: ignore[misc]
        def load(self, cubin: bytes) -> None:
            if getattr(state, "is_on_the_side", False):
                return
            if getattr(state, "compile_again", None):
                if_ptx_is_lacking(cubin, state.compile_again)
            super().load(cubin)

    # Only the compiler's own view of that module changes.
    view = type(sys)(compiler.function.__name__)
    vars(view).update(vars(compiler.function), Module=Module)
    compiler.function = view
    compiler._NVRTCProgram.compile = run_nvrtc
    compiler.compile_using_nvcc = run_nvcc
    compiler._compile_with_cache_cuda = compile_module


def follow_method(package: Foreign, name: str, method: str, add: Callable[..., None]) -> None:
    """Calls add(the class, the object, its cubin, the method's keywords, the object's arguments).

    The class is compiled and cannot be changed, so the package gets a subclass in its place.
    """
    base = getattr(package, name)

    def construct(made: Foreign, *arguments: object, **keywords: object) -> None:
        base.__init__(made, *arguments, **keywords)
        made._gridtune_given = (arguments, keywords)

    def follow(made: Foreign, *arguments: object, **keywords: object) -> object:
        def hand_in() -> None:
            first, named = made._gridtune_given
            add(base, made, result.code, keywords, *first, **named)

        result = getattr(base, method)(made, *arguments, **keywords)
        if_ptx_is_lacking(getattr(result, "code", None), hand_in)
        return result

    members = {"__module__": package.__name__, "__doc__": base.__doc__, "__init__": construct}
    setattr(package, name, type(name, (base,), {**members, method: follow}))


def add_compiled(
    program_class: Foreign,
    program: Foreign,
    cubin: bytes,
    keywords: dict[str, object],
    code: str,
    code_type: str,
    options: Foreign = None,
) -> None:
    if keywords.get("cache") is not None:
        program = program_class(code, code_type, options)
        cubin = program.compile("cubin").code
    words = options.as_bytes("nvrtc") if options else []
    if code_type.lower() == "ptx":
        add_ptx(cubin, code.encode(), [*words, LINKED])
        return
    nvrtc = __import__("cuda.bindings.nvrtc", fromlist=["nvrtc"])
    ptx = bytes(nvrtc.nvrtcGetPTXSize(program.handle)[1])
    nvrtc.nvrtcGetPTX(program.handle, ptx)
    add_ptx(cubin, ptx, words)


def add_linked(
    linker_class: Foreign,
    _linker: object,
    cubin: bytes,
    _keywords: object,
    *inputs: Foreign,
    options: Foreign = None,
) -> None:
    import dataclasses

    kinds = [each.code_type for each in inputs]
    words = options._prepare_nvjitlink_options() if options else []
    if kinds == ["ptx"] and isinstance(inputs[0].code, bytes):
        add_ptx(cubin, inputs[0].code, [*words, LINKED])
    elif set(kinds) == {"ltoir"}:
        again = linker_class(*inputs, options=dataclasses.replace(options, ptx=True))
        add_ptx(cubin, again.link("ptx").code, words)


def follow_core(package: Foreign) -> None:
    follow_method(package, "Program", "compile", add_compiled)
    follow_method(package, "Linker", "link", add_linked)


def follow_numba(codegen: Foreign) -> None:
    """It links with cuda.core, unless its cache has the cubin."""
    library_class = codegen.CUDACodeLibrary
    get_cubin = library_class.get_cubin

    def follow(library: Foreign, *arguments: object, **keywords: object) -> object:
        def link_again() -> None:
            copy = object.__new__(type(library))
            vars(copy).update(vars(library), _cubin_cache={}, _linkerinfo_cache={})
            get_cubin(copy, *arguments, **keywords)

        was_linked = bool(getattr(library, "_cubin_cache", None))
        cubin = get_cubin(library, *arguments, **keywords)
        if was_linked:
            if_ptx_is_lacking(getattr(cubin, "code", cubin), link_again)
        return cubin

    library_class.get_cubin = follow


def follow_torch(utilities: Foreign) -> None:
    """For torch.cuda._compile_kernel, which opens NVRTC anew for each compile."""
    open_nvrtc = utilities._get_gpu_rtc_library

    def open_followed() -> object:
        def compile_program(program: object, count: int, options: Sequence[bytes]) -> object:
            result = nvrtc["nvrtcCompileProgram"](program, count, options)
            if not result:
                attempt(add_from_nvrtc, nvrtc, program, options)
            return result

        nvrtc = open_nvrtc()
        if "libnvrtc" in str(getattr(nvrtc, "_name", "")):
            nvrtc.nvrtcCompileProgram = compile_program
        return nvrtc

    utilities._get_gpu_rtc_library = open_followed


FOLLOWERS = {
    "cupy.cuda.compiler": follow_cupy,
    "cuda.core": follow_core,
    "cuda.core.experimental": follow_core,
    "numba.cuda.codegen": follow_numba,
    "torch.cuda._utils": follow_torch,
}


class Finder:
    """Lets the other finders find those modules, and follows each once it has been executed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in FOLLOWERS:
            return None
        others: list[Foreign] = [each for each in sys.meta_path if hasattr(each, "find_spec")]
        later = others[others.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        # numba's finder asks this one again.
        if spec and hasattr(spec.loader, "exec_module") and not isinstance(spec.loader, Loader):
            spec.loader = Loader(spec.loader, FOLLOWERS[name])
        return spec


class Loader:
    def __init__(self, loader: Foreign, follow: Callable[..., None]) -> None:
        self.loader, self.follow = loader, follow

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: Foreign) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        attempt(self.follow, module)


sys.meta_path.insert(0, Finder())  # type: ignore[arg-type]
