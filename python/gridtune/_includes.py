"""Finds the files that a source includes, and the macros that its options define."""

import os
import pathlib
import re
from collections.abc import Sequence
from typing import NamedTuple

# Lines that #if leaves out count too. Both groups are empty if a macro names the file.
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)?', re.MULTILINE)


class Included(NamedTuple):
    own: list[str]  # the files' texts
    of_toolkit: list[str]
    is_whole: bool  # no macro of the program's names a file


def values_of(options: Sequence[str], *spellings: str) -> list[str]:
    """The value may follow in the same text, or in the next."""
    values = []
    for option, following in zip(options, [*options[1:], ""], strict=False):
        spelling = next((each for each in spellings if option.startswith(each)), None)
        if spelling:
            values.append(option.removeprefix(spelling).lstrip("= ") or following)
    return values


def macros_of(options: Sequence[str]) -> list[tuple[str, str]]:
    parts = (value.partition("=") for value in values_of(options, "-D", "--define-macro"))
    return [(name, value) for name, _, value in parts]


def is_toolkit(folder: pathlib.Path) -> bool:
    return (folder / "cuda_runtime.h").is_file() or (folder / "cuda/std").is_dir()


def included_by(source: str, options: Sequence[str]) -> Included:
    """Looks beside the including file and in the options' folders, but not in the framework's."""
    given = values_of(options, "-I", "--include-path", "-isystem", "--system-include")
    folders = [(folder, is_toolkit(folder)) for folder in map(pathlib.Path, given)]
    ahead = [f'#include "{name}"' for name in values_of(options, "-include", "--pre-include")]
    pending = [("\n".join([*ahead, source]), pathlib.Path(), False)]
    seen, is_whole = set(), True
    for text, beside, is_foreign in pending:  # which grows as files are found
        for quoted, angled in INCLUDE.findall(text):
            is_whole &= bool(quoted or angled or is_foreign)
            for folder, in_toolkit in [(beside, is_foreign), *folders]:
                path = folder / (quoted or angled)
                if os.path.isfile(path) and path.resolve() not in seen:
                    seen.add(path.resolve())
                    pending.append((path.read_text("latin-1"), path.parent, in_toolkit))
    own = [text for text, _, is_foreign in pending[1:] if not is_foreign]
    return Included(own, [text for text, _, is_foreign in pending if is_foreign], is_whole)
