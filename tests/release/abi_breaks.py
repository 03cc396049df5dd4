"""Names each change of the binary interface that would break a released program.

Usage: abi_breaks.py RELEASED CURRENT, two lists from packaging/abi.py. The exit status is 1 if
there is any. The interface may gain functions, constants and structs, and a struct that begins with
its size may gain fields after its released end.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def sizes_of(lines: list[str]) -> dict[str, int]:
    matches = (re.fullmatch(r"(\w+): (\d+) bytes", line) for line in lines)
    return {match[1]: int(match[2]) for match in matches if match}


def breaks(released: list[str], current: list[str]) -> Iterator[str]:
    sizes = sizes_of(released)
    can_grow = {name for name in sizes if f"{name} at 0: size_t struct_size" in released}
    for line in released:
        if line not in current and line.partition(":")[0] not in can_grow:
            yield f"changed or removed: {line}"
    for line in current:
        field = re.match(r"(\w+) at (\d+):", line)
        # Old programs leave anything in their padding, so a new field cannot lie there.
        if field and line not in released and int(field[2]) < sizes.get(field[1], 0):
            yield f"added within the released struct: {line}"


def main() -> int:
    released, current = (Path(path).read_text().splitlines() for path in sys.argv[1:])
    found = list(breaks(released, current))
    for message in found:
        print(f"{sys.argv[1]}: {message}", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
