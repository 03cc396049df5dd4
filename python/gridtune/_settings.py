"""The settings of the kernels that are made next, and the tuner that they share."""

import functools
import os
from collections.abc import Mapping
from typing import Literal

from . import _native, _report
from ._scalars import integer

Mode = Literal["tune", "cached", "retune", "off"]
Effort = Literal["quick", "default", "exhaustive"]
Path = str | os.PathLike[str]

MODES = {"tune": 0, "cached": 1, "retune": 3, "off": 4}
EFFORTS = {"quick": 1, "default": 2, "exhaustive": 3}

_options: tuple[object, ...]


def choice(what: str, name: str, values: Mapping[str, int]) -> int:
    if name not in values:
        raise ValueError(f"{what} must be one of {', '.join(values)}, not {name!r}")
    return values[name]


def configure(
    *,
    mode: Mode = "tune",
    effort: Effort = "default",
    budget_ms: float = 0,
    seed: int = 0,
    cache: Path | None = None,
    shipped_cache: Path | None = None,
    tag: str | None = None,
    strict: bool = False,
    require_cache: bool = False,
    audit: bool = False,
) -> None:
    """Replaces all settings, for the kernels that are made from now on.

    An environment variable such as GRIDTUNE_MODE beats its setting.
    """
    global _options
    _options = (
        choice("mode", mode, MODES),
        choice("effort", effort, EFFORTS),
        float(budget_ms),
        integer("seed", seed, 0, 2**64 - 1),
        cache and os.fspath(cache),
        shipped_cache and os.fspath(shipped_cache),
        tag,
        strict,
        require_cache,
        audit,
    )
    _open.cache_clear()


@functools.cache
def _open(log_level: int) -> object:
    return _native.open_tuner(log_level, *_options)


def tuner() -> object:
    """Detailed logging slows launches, so the library is asked only for what would be shown."""
    return _open(_report.library_level())


configure()
