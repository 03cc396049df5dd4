"""Reads the types of a kernel's parameters from its source.

The symbol of an extern "C" kernel does not have them, and the library does not tell what a pointer
points to. Whatever is in doubt here is left unknown.
"""

import collections
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ._scalars import Kind

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
NOISE = re.compile(r"\b(const|volatile|enum|struct|_*restrict_*|__grid_constant__)\b|\w*::|=.*")
KEYWORDS = ("char", "short", "int", "long", "float", "double")

# The first that matches a type gives its kind, and its dtype but for the sign.
TYPES = [
    (r"float", Kind.FLOAT, "float32"),
    (r"double", Kind.FLOAT, "float64"),
    (r"(__)?half", Kind.FLOAT, "float16"),
    (r"(__)?nv_bfloat16", Kind.BFLOAT, "bfloat16"),
    (r"complex<>|float2|double2|cu(Float|Double)?Complex", Kind.COMPLEX, None),
    (r"bool", Kind.BOOL, None),
    (r"unsigned char|uint8_t", Kind.UNSIGNED, None),
    (r"(signed )?char|int8_t|<enum>", Kind.SIGNED, None),
    (r"unsigned short( int)?|uint16_t", Kind.UNSIGNED, "int16"),
    (r"(signed )?short( int)?|int16_t", Kind.SIGNED, "int16"),
    (r"unsigned( int)?|uint32_t", Kind.UNSIGNED, "int32"),
    (r"(signed )?int|signed|int32_t", Kind.SIGNED, "int32"),
    (r"unsigned( long)+( int)?|size_t|uint64_t", Kind.UNSIGNED, "int64"),
    (r"(signed )?long( long)?( int)?|ptrdiff_t|int64_t", Kind.SIGNED, "int64"),
]

# What gives a name a meaning. With no `type`, it is one that is not known here.
DEFINITIONS = [
    r"\btypedef\s+(?P<type>[^;{}()]+?)\s*\b(?P<name>\w+)\s*;",
    r"\busing\s+(?P<name>\w+)\s*=\s*(?P<type>[^;]+);",
    r"#[ \t]*define[ \t]+(?P<name>\w+)[ \t]+(?P<type>.+)",
    r"\b(?<!enum )(?:struct|class|union|typename)\s+(?P<name>\w+)",
    r"}\s*(?P<name>\w+)\s*;",
]
ENUM = r"\benum (?:class |struct )?(\w+)"
TESTED_MACRO = r"\b(?:ifndef|ifdef|defined)\W+(\w+)"


class Declared(NamedTuple):
    kind: Kind
    element: str | None = None  # the dtype that a pointer points to


def meanings_in(text: str, macros: Iterable[tuple[str, str]] | None) -> dict[str, set[str]]:
    """All that each name may stand for, whichever way an #if goes."""
    meanings = collections.defaultdict(set)
    for pattern in DEFINITIONS:
        for found in re.finditer(pattern, text):
            meanings[found["name"]].add(found.groupdict().get("type", "<unknown>"))
    for name in re.findall(ENUM, text):
        meanings[name].add("<enum>")
    if macros is None:
        macros = [(name, "<unknown>") for name in re.findall(TESTED_MACRO, text)]
    for name, value in macros:
        meanings[name].add(value)
    return meanings


def without_template_arguments(text: str) -> str:
    """They may hold commas and stars of their own."""
    count = 1
    while count:
        text, count = re.subn(r"<[^<>]*>", "\0", text)
    return text.replace("\0", "<>")


def readings(spelt: str, meanings: Mapping[str, set[str]], depth: int = 0) -> set[Declared]:
    """What a type may be. `element` is here the dtype of any number, or of what a pointer has."""
    if not spelt.startswith("<"):
        spelt = NOISE.sub(" ", without_template_arguments(spelt))
    name = " ".join(spelt.replace("*", " ").split())
    if name in meanings and depth < 8:
        found = {each for text in meanings[name] for each in readings(text, meanings, depth + 1)}
    else:
        known = (Declared(k, dtype) for pattern, k, dtype in TYPES if re.fullmatch(pattern, name))
        found = {next(known, Declared(Kind.UNKNOWN))}
    for _ in range(spelt.count("*")):
        found = {Declared(Kind.POINTER, None if k == Kind.POINTER else e) for k, e in found}
    return found


def declared(parameter: str, meanings: Mapping[str, set[str]]) -> Declared:
    bare, arrays = re.subn(r"\[.*?\]", "", NOISE.sub(" ", parameter))
    named = re.fullmatch(r"(.*\w.*?)\s*\b(\w+)\s*", bare, re.DOTALL)
    spelt = named[1] if named and named[2] not in KEYWORDS else bare
    kinds, elements = map(set, zip(*readings(spelt + "*" * arrays, meanings), strict=True))
    if len(kinds) > 1:
        return Declared(Kind.UNKNOWN)
    kind = kinds.pop()
    return Declared(kind, elements.pop() if kind == Kind.POINTER and len(elements) == 1 else None)


def parameters_of(
    texts: Iterable[str], function: str, macros: Iterable[tuple[str, str]] | None
) -> list[Declared]:
    """Empty unless the texts have one plain definition of the kernel.

    `macros` are the names and values that the compiler is given, or None if those are not known.
    """
    text = COMMENT.sub(" ", "\n".join(texts))
    name = re.escape(function.partition("<")[0].rpartition(":")[2])
    found = re.findall(rf"__global__[^;{{}}]*?\b{name}\s*\(([^;{{}}]*)\)\s*\{{", text)
    if len(found) != 1 or re.search(r"[#(]", found[0]):
        return []
    meanings = meanings_in(text, macros)
    return [declared(each, meanings) for each in without_template_arguments(found[0]).split(",")]
