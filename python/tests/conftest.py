import os
import pathlib
import sys

import gridtune
import pytest
import stand_ins


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch: pytest.MonkeyPatch, tmp_path: pathlib.Path) -> None:
    """Each test has the frameworks imported, default settings and an empty cache."""
    for name, module in stand_ins.MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    for name in os.environ.keys() - {"GRIDTUNE_BUILD", "GRIDTUNE_NVRTC"}:
        if name.startswith("GRIDTUNE_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    gridtune.configure()
