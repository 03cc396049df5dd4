"""Reads the kinds of a kernel's parameters from its source.

The symbol of an extern "C" kernel does not have them, and without them the integer 2 would be
passed to a float as its bits.
"""

import re

from ._scalars import Kind

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)

# The first that matches a parameter's type gives its kind.
KINDS = [
    (r".*[*\[].*", Kind.POINTER),
    (r"float|double|half|__half", Kind.FLOAT),
    (r"(__)?nv_bfloat16", Kind.BFLOAT),
    (r"unsigned( char| short| int| long)*|bool|size_t|uint\d+_t", Kind.UNSIGNED),
    (r"(signed|short|int|long)( char| short| int| long)*|ptrdiff_t|int\d+_t", Kind.SIGNED),
]


def kind_of(parameter: str) -> Kind:
    words = [word for word in parameter.split() if word not in ("const", "volatile")]
    declared = parameter if re.search(r"[*\[]", parameter) else " ".join(words[:-1])
    found = (kind for pattern, kind in KINDS if re.fullmatch(pattern, declared, re.DOTALL))
    return next(found, Kind.UNKNOWN)


def declared_kinds(source: str, name: str) -> list[Kind]:
    """Empty unless the source has one plain definition of the kernel."""
    pattern = rf"__global__[^;{{}}]*?\b{re.escape(name)}\s*\(([^;{{}}]*)\)\s*\{{"
    found = re.findall(pattern, COMMENT.sub(" ", source))
    if len(found) != 1 or re.search(r"[#(]", found[0]):
        return []
    # A template's arguments may hold commas and stars of their own.
    return [kind_of(parameter) for parameter in re.sub(r"<.*?>", "<>", found[0]).split(",")]
