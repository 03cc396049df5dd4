"""Exceptions and logging. The extension calls `fail` and `log`."""

import logging
from typing import NoReturn

from . import _native
from ._traits import in_keywords

logger = logging.getLogger("gridtune")

# By gridtune_log_level. An error is raised as an exception, so it need not be shown as well.
LEVELS = {2: logging.DEBUG, 3: logging.WARNING, 4: logging.INFO, 5: logging.DEBUG}


class Error(RuntimeError):
    """A failure of the library. `status` names it, as in "GRIDTUNE_ERROR_CUDA"."""

    status = ""


class InvalidError(Error, ValueError):
    """An argument or setting is invalid, or past a stated limit."""


class NoGPUError(Error):
    """There is no usable GPU."""


class CompileError(Error):
    """The source does not compile, or there is no compiler. The message has the compiler's log."""


CLASSES = {
    "GRIDTUNE_ERROR_INVALID": InvalidError,
    "GRIDTUNE_ERROR_TOO_LARGE": InvalidError,
    "GRIDTUNE_ERROR_NO_GPU": NoGPUError,
    "GRIDTUNE_ERROR_COMPILE": CompileError,
}


def fail(status: int, message: str) -> NoReturn:
    name = _native.status_name(status)
    if name == "GRIDTUNE_ERROR_NO_MEMORY":
        raise MemoryError(message)
    error = CLASSES.get(name, Error)(in_keywords(message))
    error.status = name
    raise error


def log(level: int, message: str) -> None:
    logger.log(LEVELS[level], "%s", in_keywords(message))


def library_level() -> int:
    """The most detailed gridtune_log_level that the logger would show."""
    return next((level for level in (5, 4) if logger.isEnabledFor(LEVELS[level])), 3)
