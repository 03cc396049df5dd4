"""The check of dependencies fails for each kind of fault, on small trees that are compiled."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).with_name("dependencies.py")


def function(name: str, *callees: str) -> str:
    calls = "".join(f"void {callee}(void); {callee}();" for callee in callees)
    return f"void {name}(void) {{ {calls} }}\n"


SOUND = {
    "dependencies.txt": "low:\nleft: low\nright: low\ntop: left\n",
    "low/low.c": function("low"),
    "left/left.c": function("left", "low"),
    "right/right.h": "void right(void);\n",
    "right/right.c": '#include "right.h"\n' + function("right", "low"),
    "top/top.c": function("top", "left", "low"),
}


def faults_with(changes: dict[str, str]) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (SOUND | changes).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        objects = Path(folder, "objects")
        made = []
        for source in list(Path(folder).glob("*/*.c")):
            made.append(objects / f"{source.relative_to(folder)}.o")
            made[-1].parent.mkdir(parents=True, exist_ok=True)
            subprocess.check_call(["cc", "-c", source, "-o", made[-1]])
        command: list[str | Path] = [sys.executable, SCRIPT, folder, objects, *made]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        return run.returncode, run.stderr


class Dependencies(unittest.TestCase):
    def test_a_sound_tree_passes(self) -> None:
        self.assertEqual(faults_with({}), (0, ""))

    def test_a_call_against_the_table_fails(self) -> None:
        self.assertEqual(
            faults_with({"top/top.c": function("top", "right")}),
            (1, "top/top.c: top may not use right/right.c (right)\n"),
        )

    def test_an_include_against_the_table_fails(self) -> None:
        for line in ('#include "right/right.h"', '#include "../right/right.h"'):
            self.assertEqual(
                faults_with({"low/low.h": line}),
                (1, "low/low.h: low may not use right/right.h (#include)\n"),
            )

    def test_a_folder_outside_the_table_fails(self) -> None:
        self.assertEqual(
            faults_with({"new/new.c": function("new", "low")}),
            (1, "new/new.c: its folder is not in the table\n"),
        )

    def test_a_cycle_within_a_folder_fails(self) -> None:
        status, faults = faults_with(
            {f"low/{name}.c": function(name, callee) for name, callee in ("ab", "bc", "ca")}
        )
        self.assertEqual(status, 1)
        self.assertRegex(faults, r"^a cycle: .*low/a\.c( \(a\))? -> low/b\.c \(b\).*\n$")
