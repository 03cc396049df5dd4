"""Makes kernels: from a framework's, or from source."""

import ctypes
import functools
import hashlib
import os
import pathlib
import re
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _declaration, _frameworks, _includes, _results
from ._kernel import Extent, Kernel, sides
from ._report import Error, logger
from ._scalars import integer
from ._traits import FLAGS, Traits

if TYPE_CHECKING:
    from typing_extensions import Unpack

Expression = int | str
Expressions = Expression | Sequence[Expression]

ANY_BLOCK = 0xFFFFFFFF
NO_VERSION = ":memory:"
MAX_UNSIGNED = 2**31 - 1


class Source(NamedTuple):
    """Fields of gridtune_source, as the extension reads them."""

    text: str
    function: str
    parameters: tuple[str, ...]
    constraints: tuple[str, ...]
    baseline: str | None
    block: tuple[str | None, ...]
    items_per_thread: tuple[str | None, ...]
    shared_bytes: str | None
    headers: tuple[str, ...]  # a name, its text, the next name...
    options: tuple[str, ...]


def describe(
    name: str,
    version: str | None,
    block: tuple[int, ...],
    items_per_thread: tuple[int, ...],
    shared_bytes: int,
    traits: Mapping[str, Any],
) -> tuple[object, ...]:
    """Fields of gridtune_kernel_desc, as the extension reads them."""
    for key in traits.keys() - Traits.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {key!r}")

    def number(key: str) -> int:
        return integer(key, traits.get(key, 0), 0, MAX_UNSIGNED)

    blocks = [sides("a block", each, MAX_UNSIGNED, 1) for each in traits.get("blocks", ())]
    dimensions = max(map(len, [block, *blocks]))
    listed = [side for each in blocks for side in (*each, 1, 1)[:dimensions]]
    return (
        traits.get("cooperative", False),
        name,
        version,
        traits.get("tag"),
        sum(bit for key, bit in FLAGS.items() if traits.get(key)),
        dimensions,
        (*block, 0, 0, 0)[:3],
        (*items_per_thread, 0, 0, 0)[:3],
        number("threads_per_item"),
        integer("shared_bytes", shared_bytes, 0, MAX_UNSIGNED),
        number("shared_per_thread"),
        number("size_multiple"),
        number("max_blocks"),
        number("min_threads"),
        number("max_threads"),
        number("thread_step"),
        struct.pack(f"{len(listed)}I", *listed),
    )


def baseline_block(block: Extent | None) -> tuple[int, ...]:
    return (ANY_BLOCK,) if block is None else sides("block", block, MAX_UNSIGNED, 1)


def compiles_alone(source: str, name: str) -> bool:
    try:
        compile(source, name).release()
    except Error:
        return False
    return True


def tells_the_code(
    function: _frameworks.Function, source: str, name: str, included: _includes.Included
) -> bool:
    """Whether the kernel cannot change while the framework's record and these files stay."""
    if isinstance(function.code, bytes):
        return True
    if function.options is not None:
        return included.is_whole
    # With unknown options, it must take no macro and no folder of headers from them.
    has_choices = re.search(r"^\s*#\s*if", "\n".join([source, *included.own]), re.MULTILINE)
    return included.is_whole and not has_choices and compiles_alone(source, name)


def wrap(
    kernel: object,
    *,
    block: Extent | None = None,
    name: str | None = None,
    source: str | None = None,
    version: str | bytes | None = None,
    items_per_thread: Extent = 1,
    shared_bytes: int = 0,
    **traits: "Unpack[Traits]",
) -> Kernel:
    """Tunes the launches of a kernel of CuPy, cuda.core or PyTorch, on the current device.

    `block` is what the program launches it with today: the output with that block is the
    reference. Without it, the kernel must be correct with every 1-D block.

    Where the framework does not keep the kernel's name and source, pass them: the source tells
    the types of the parameters. Winners are cached under it if it needs nothing else, or if there
    is a `version`: any text that changes whenever the rest does.
    """
    function = _frameworks.function_of(kernel, name)
    name = name or function.name
    code: tuple[object, ...] = (function.code, source, version)
    is_known = code != (None, None, None)
    if is_known and name is None:
        raise TypeError("this kernel has no name of its own, so it needs name= too")
    name, text, options = name or "kernel", source or function.source, function.options
    included = _includes.included_by(function.source or text, options or ())
    if included.own or included.of_toolkit:
        code += (included.own, included.of_toolkit, _frameworks.resources_of(kernel))
    if is_known and version is None and not tells_the_code(function, text, name, included):
        is_known = False
        logger.warning(
            "%s: its winners last only for this process, since it may depend on headers or macros "
            "that gridtune cannot see; pass a version= that changes when they do",
            name,
        )
    digest = hashlib.sha256(repr((function.name, code)).encode()).hexdigest()[:16]
    traits.setdefault("cooperative", function.is_cooperative)
    items = sides("items_per_thread", items_per_thread, MAX_UNSIGNED, 1)
    description = describe(
        name, digest if is_known else NO_VERSION, baseline_block(block), items, shared_bytes, traits
    )
    macros = None if options is None else _includes.macros_of(options)
    declared = _declaration.parameters_of([text, *included.own], function.name or name, macros)
    return Kernel(name, function.handle, description, function, declared)


@functools.cache
def load_installed_nvrtc() -> None:
    """pip puts NVRTC where the dynamic loader does not look, but that finds a loaded library."""
    if "GRIDTUNE_NVRTC" in os.environ:
        return
    for folder in sys.path:
        for path in sorted(pathlib.Path(folder).glob("nvidia/*/lib/libnvrtc.so.*")):
            for library in (*path.parent.glob("libnvrtc-builtins.so.*"), path):
                ctypes.CDLL(str(library))
            return


def strings(what: str, given: Iterable[object]) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{what} must be a list, not {given!r}")
    return tuple(map(_results.value_text, given))


def expressions(what: str, given: Expressions | None) -> tuple[str | None, ...]:
    listed = [] if given is None else [given] if isinstance(given, Expression) else list(given)
    if len(listed) > 3:
        raise ValueError(f"{what} must have 1 to 3 sides, not {len(listed)}")
    return (*map(str, listed), None, None, None)[:3]


def parameter_text(name: str, values: Iterable[object]) -> str:
    texts = strings(f"the values of {name}", values)
    if any("," in text for text in texts):
        raise ValueError(f"a value of {name} cannot hold a comma; name it with a typedef or macro")
    return f"{name}={','.join(texts)}"


def declared_in(source: Source) -> list[_declaration.Declared]:
    texts = [source.text, *source.headers[1::2]]
    texts += _includes.included_by("\n".join(texts), source.options).own
    macros = _includes.macros_of(source.options)
    for name, _, values in (text.partition("=") for text in source.parameters):
        macros += [(name, value) for value in values.split(",")]
    return _declaration.parameters_of(texts, source.function, macros)


def compile(
    source: str,
    function: str,
    *,
    params: Mapping[str, Iterable[object]] | None = None,
    constraints: Iterable[str] = (),
    baseline: Mapping[str, object] | None = None,
    block: Expressions | None = None,
    items_per_thread: Expressions | None = None,
    shared_bytes: Expression | None = None,
    headers: Mapping[str, str] | None = None,
    options: Iterable[str] = (),
    name: str | None = None,
    **traits: "Unpack[Traits]",
) -> Kernel:
    """Tunes CUDA C++ over `params`, on the current device. NVRTC compiles what the search tries.

    A parameter that `function` names, as in "gemm<TILE>", is a template argument, and any other is
    a macro. `constraints`, `block`, `items_per_thread` and `shared_bytes` are C expressions on
    them. A `block` of plain integers is only the baseline, as in `wrap`, and others are tried too.
    """
    load_installed_nvrtc()
    sided: Any = block if isinstance(block, tuple | list) else (block,)
    is_fixed = any(isinstance(side, str) for side in sided)
    fields = Source(
        source,
        function,
        tuple(parameter_text(*item) for item in (params or {}).items()),
        strings("constraints", constraints),
        _results.text_of(baseline) if baseline else None,
        expressions("block", block if is_fixed else None),
        expressions("items_per_thread", items_per_thread),
        None if shared_bytes is None else str(shared_bytes),
        tuple(text for header in (headers or {}).items() for text in header),
        strings("options", options),
    )
    name = name or function.partition("<")[0]
    first = () if is_fixed else baseline_block(None if block is None else sided)
    description = describe(name, None, first, (), 0, traits)
    return Kernel(name, fields, description, declared=declared_in(fields))
