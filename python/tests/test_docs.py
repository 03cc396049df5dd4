"""The blocks of docs/python.md run, in order, on the stand-ins."""

import pathlib
import re
from typing import Any

PAGE = pathlib.Path(__file__).parents[2] / "docs/python.md"


def test_the_examples_run() -> None:
    blocks = re.findall(r"(.*)\n```python\n((?s:.*?))```", PAGE.read_text())
    names: dict[str, Any] = {}
    for mark, code in blocks:
        program = compile(code, str(PAGE), "exec")
        if "needs a GPU" not in mark:
            exec(program, names)
    assert (names["x"].get() > 1).all()
