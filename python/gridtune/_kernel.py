"""A kernel that tunes itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, SupportsIndex

from . import _buffers, _frameworks, _native, _results, _scalars, _settings, _streams
from ._declaration import Declared
from ._frameworks import Array, Reader
from ._report import Error, logger
from ._results import Plan, Result
from ._scalars import Kind, Parameter, integer

Extent = SupportsIndex | Sequence[SupportsIndex]

MAX_KEYS = 4

# After these the kernel is launched untuned, since nothing is wrong with the program.
NOT_TUNABLE = ("GRIDTUNE_ERROR_UNINFORMATIVE", "GRIDTUNE_ERROR_NO_ROOM")


class Call(NamedTuple):
    """Fields of gridtune_call, as the extension reads them."""

    extent: tuple[int, ...]
    keys: tuple[int, ...]
    shared_bytes: int
    stream: int = 0
    values: tuple[bytes, ...] = ()
    buffers: tuple[_buffers.Buffer, ...] = ()


def sides(what: str, value: Extent, most: int, least: int = 0) -> tuple[int, ...]:
    """One to three integers."""
    given = value if isinstance(value, Sequence) else (value,)
    if not 1 <= len(given) <= 3:
        raise ValueError(f"{what} must have 1 to 3 sides, not {len(given)}")
    return tuple(integer(what, side, least, most) for side in given)


def call_of(extent: Extent, keys: Sequence[int], shared_bytes: int) -> Call:
    if len(keys) > MAX_KEYS:
        raise ValueError(f"a call can have {MAX_KEYS} keys, not {len(keys)}")
    checked = [integer("a key", key, -(2**63), 2**63 - 1) for key in keys]
    return Call(
        (*sides("the extent", extent, 2**64 - 1), 1, 1)[:3],
        (*checked, *[0] * (MAX_KEYS - len(keys))),
        integer("shared_bytes", shared_bytes, 0, 2**31 - 1),
    )


class Kernel(_native.Handle):
    """What `wrap` and `compile` give.

    kernel(extent, *arguments, stream=None, shared_bytes=0, keys=()) tunes for the extent, unless
    that has been done, and then launches once.
    """

    name: str
    results: list[Result]  # of each tune so far

    def __init__(
        self,
        name: str,
        code: object,
        description: Sequence[object],
        function: _frameworks.Function | None = None,
        declared: Sequence[Declared] = (),
    ) -> None:
        self.name = name
        self.results = []
        self._function = function
        self._reader = function.reader if function else None
        found = self._register(_settings.tuner(), code, self._reader, *description)
        self._parameters = [Parameter(size, Kind(kind)) for size, kind in found]
        for i, (size, kind) in enumerate(found if len(declared) == len(found) else ()):
            if kind in (Kind.UNKNOWN, declared[i].kind) or (size, declared[i].kind) == (
                1,
                Kind.BOOL,
            ):
                self._parameters[i] = Parameter(size, *declared[i])
                self._set_kind(i, declared[i].kind)

    def __repr__(self) -> str:
        return f"<gridtune.Kernel {self.name}({', '.join(map(str, self._parameters))})>"

    def __enter__(self) -> "Kernel":
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def release(self) -> None:
        """Frees the kernel now. No graph may launch it again."""
        self._release()
        self._function = None

    def tune(
        self,
        extent: Extent,
        /,
        *arguments: object,
        stream: object = None,
        shared_bytes: int = 0,
        keys: Sequence[int] = (),
        effort: _settings.Effort | None = None,
        budget_ms: float = 0,
    ) -> Result:
        """Tunes for this call, unless the winner is cached. The arrays keep their contents."""
        call, reader, streams = self._complete(
            call_of(extent, keys, shared_bytes), arguments, stream
        )
        level = 0 if effort is None else _settings.choice("effort", effort, _settings.EFFORTS)
        with _streams.joined(call.stream, streams, self.device):
            return self._tune_call(call, reader, level, budget_ms)

    def lookup(self, extent: Extent, *, shared_bytes: int = 0, keys: Sequence[int] = ()) -> Plan:
        """What would be launched now, without tuning."""
        config, *rest = self._lookup(call_of(extent, keys, shared_bytes))
        return Plan(_results.config_of(config), *rest)  # type: ignore[arg-type]

    def pin(self, config: Mapping[str, object] | str | None) -> None:
        """Launches this configuration at every size, unverified. None unpins."""
        self._pin(_results.text_of(config) if isinstance(config, Mapping) else config)

    def _call(
        self,
        extent: Extent,
        /,
        *arguments: object,
        stream: object = None,
        shared_bytes: int = 0,
        keys: Sequence[int] = (),
    ) -> None:
        """Any call that the extension cannot launch by itself."""
        call, reader, streams = self._complete(
            call_of(extent, keys, shared_bytes), arguments, stream
        )
        with _streams.joined(call.stream, streams, self.device):
            self._tune_if_new(call, reader)
            self._launch(call)
        for mark in arguments:
            if isinstance(mark, _native.Marked) and mark.role:
                _frameworks.note_write(mark.array)

    _call.__qualname__ = "Kernel.__call__"  # in the message for a wrong keyword

    def _tune_if_new(self, call: Call, reader: Reader | None) -> None:
        bucket = self._bucket(call)
        if bucket in self._tuned:
            return
        try:
            self._tune_call(call, reader, 0, 0)
        except Error as error:
            if error.status in NOT_TUNABLE:
                self._tuned.add(bucket)
            elif error.status != "GRIDTUNE_ERROR_CAPTURING":
                raise
            logger.warning("%s (launching it untuned)", error)

    def _pack(self, value: object, index: int) -> tuple[bytes, Array | None]:
        parameter = self._parameters[index]
        mark = value if isinstance(value, _native.Marked) else None
        given = mark.array if mark else value
        array = _frameworks.array_of(given)
        if array is None:
            if mark:
                raise TypeError(f"a {type(given).__name__} is not an array on the GPU")
            packed = _scalars.pack(value, parameter)
            self._accepted[index].add(type(value))
            return packed, None
        _buffers.check(array, self.device, mark is not None and mark.is_strided)
        if not parameter.may_be_pointer():
            raise parameter.refuse("an array")
        dtype = mark.dtype if mark else None
        name = array.dtype if dtype is None else _frameworks.dtype_name(dtype)
        _buffers.check_elements(name, parameter.element)
        if array.reader:
            self._accepted[index].add(array.reader.dtype(given) if dtype is None else dtype)
        return array.address.to_bytes(8, "little"), array

    def _complete(
        self, call: Call, arguments: Sequence[object], stream: object
    ) -> tuple[Call, Reader | None, list[int]]:
        """Adds the arguments and the stream.

        Also gives the reader of the arrays' framework, and the streams that they are in use on.
        """
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"{self.name} takes the extent and then {len(self._parameters)} arguments "
                f"({', '.join(map(str, self._parameters))}), but got {len(arguments)}"
            )
        values, arrays, buffers = [], [], []
        for i, value in enumerate(arguments):
            try:
                packed, array = self._pack(value, i)
                if array and isinstance(value, _native.Marked) and value.role:
                    buffers.append(_buffers.buffer_of(array, value))
            except (TypeError, ValueError, OverflowError) as error:
                error.args = (f"{self.name}, argument {i + 1}: {error}",)
                raise
            values.append(packed)
            arrays += [array] if array else []
        readers = [array.reader for array in arrays if array.reader]
        # Whoever names a stream orders it with the frameworks' own, as for their launches.
        streams = [each.stream(self.device) for each in readers] if stream is None else []
        streams += [array.stream for array in arrays if array.stream is not None]
        reader = readers[0] if readers else self._reader
        if stream is None:
            stream = streams[0] if streams else reader.stream(self.device) if reader else 0
        handle = integer("a stream's handle", _frameworks.stream_handle(stream), 0, 2**64 - 1)
        call = call._replace(stream=handle, values=tuple(values), buffers=tuple(buffers))
        return call, reader, streams

    def _lender(self, call: Call, reader: Reader | None) -> Callable[[int], int]:
        """Lends memory of the framework's pool, which gets it back when the function is dropped."""
        borrowed = []

        def lend(size: int) -> int:
            # What a pool hands out may still be in use by earlier work of its current stream.
            if reader is None or reader.stream(self.device) != call.stream:
                return 0
            borrowed.append(reader.allocate(size, self.device))
            return 0 if borrowed[-1] is None else reader.address(borrowed[-1])

        return lend

    def _tune_call(
        self, call: Call, reader: Reader | None, effort: int, budget_ms: float
    ) -> Result:
        try:
            fields = self._tune(call, effort, budget_ms, self._lender(call, reader))
        except Error as error:
            if error.status == "GRIDTUNE_ERROR_UNDECLARED" and not call.buffers:
                error.args = (
                    f"{self.name}: trials would overwrite the program's data; mark each array "
                    "that the kernel writes with gridtune.out, inout or zeroed",
                )
            raise
        result = _results.result_of(self.name, call.extent, fields)
        self.results.append(result)
        return result
