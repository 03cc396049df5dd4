"""Holds the sources to their table of dependencies, and refuses cycles between object files.

Usage: dependencies.py SOURCES OBJECTS OBJECT... SOURCES is the folder that has dependencies.txt.
OBJECTS has the same layout, with NAME.o for each source NAME. The exit status is 1 after a fault.
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# For a file and another that it uses, how: a symbol, or "#include". Paths are relative to SOURCES.
Uses = dict[tuple[Path, Path], str]


def read_table(path: Path) -> dict[str, set[str]]:
    """For each folder, all that it may use. A row names only earlier rows."""
    allowed: dict[str, set[str]] = {}
    for folder, used in re.findall(r"^(\w+):(.*)", path.read_text(), re.MULTILINE):
        allowed[folder] = {folder}.union(*(allowed[name] for name in used.split()))
    return allowed


def includes(sources: Path) -> Uses:
    uses: Uses = {}
    for file in sorted(file for file in sources.rglob("*") if file.suffix in (".c", ".h", ".cu")):
        for name in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', file.read_text(), re.MULTILINE):
            for header in ((file.parent / name).resolve(), (sources / name).resolve()):
                if header.is_file() and header.is_relative_to(sources):
                    uses[file.relative_to(sources), header.relative_to(sources)] = "#include"
    return uses


def references(root: Path, objects: list[str]) -> Uses:
    listing = subprocess.check_output(["nm", "-A", "-P", "-g", *objects], text=True)
    symbols = [
        (Path(file).relative_to(root), name, kind in "Uwv")
        for file, name, kind in re.findall(r"^(.*)\.o: (\S+) (\w)", listing, re.MULTILINE)
    ]
    homes = {name: file for file, name, undefined in symbols if not undefined}
    return {
        (file, homes[name]): name
        for file, name, undefined in symbols
        if undefined and name in homes
    }


def against_table(allowed: dict[str, set[str]], uses: Uses) -> Iterator[str]:
    for (user, used), how in uses.items():
        if user.parts[0] not in allowed:
            yield f"{user}: its folder is not in the table"
        elif used.parts[0] not in allowed[user.parts[0]]:
            yield f"{user}: {user.parts[0]} may not use {used} ({how})"


def cycles(uses: Uses) -> Iterator[str]:
    users: dict[Path, list[Path]] = {}
    for user, used in uses:
        users.setdefault(used, []).append(user)
    while True:
        try:
            graphlib.TopologicalSorter(users).prepare()
            return
        except graphlib.CycleError as error:
            cycle: list[Path] = error.args[1]
        steps = [(cycle[i], cycle[i + 1]) for i in range(len(cycle) - 1)]
        yield f"a cycle: {cycle[0]}" + "".join(f" -> {to[1]} ({uses[to]})" for to in steps)
        users[cycle[1]].remove(cycle[0])


def main() -> int:
    sources = Path(sys.argv[1]).resolve()
    allowed = read_table(sources / "dependencies.txt")
    symbols = references(Path(sys.argv[2]), sys.argv[3:])
    faults = [*against_table(allowed, includes(sources) | symbols), *cycles(symbols)]
    for fault in dict.fromkeys(faults):
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
