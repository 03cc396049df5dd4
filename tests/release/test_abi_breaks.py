"""The check of the interface fails for each kind of break, and allows growth."""

import unittest
from pathlib import Path

from abi_breaks import breaks

RELEASED = (Path(__file__).parent / "1.0/abi.txt").read_text()


def breaks_after(old: str, new: str) -> list[str]:
    assert old in RELEASED
    return list(breaks(RELEASED.splitlines(), RELEASED.replace(old, new).splitlines()))


class Breaks(unittest.TestCase):
    def test_growth_is_allowed(self) -> None:
        more = "gridtune_plan: 88 bytes\ngridtune_plan at 80: void *next\nint gridtune_next(void)"
        self.assertEqual(breaks_after("gridtune_plan: 80 bytes", more), [])

    def test_each_break_is_named(self) -> None:
        for old, new, named in [
            ("gridtune_config: 64", "gridtune_config: 72", "gridtune_config: 64"),
            ("gridtune_function: 32", "gridtune_function: 40", "gridtune_function: 32"),
            ("gridtune_plan at 72:", "gridtune_plan at 80:", "ticket"),
            ("at 72: void *ticket", "at 72: long ticket", "ticket"),
            ("gridtune_plan: 80 bytes", "gridtune_plan at 68: int hidden", "hidden"),
            ("void gridtune_close(gridtune *tuner)\n", "", "gridtune_close"),
            ("gridtune_flush(gridtune *tuner", "gridtune_flush(gridtune *tuner, int", "_flush"),
            ("GRIDTUNE_INOUT = 2", "GRIDTUNE_INOUT = 5", "GRIDTUNE_INOUT"),
        ]:
            with self.subTest(new):
                self.assertIn(named, "\n".join(breaks_after(old, new)))
