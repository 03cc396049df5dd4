"""Adds what make builds to the wheel. BUILD, CUDA_ARCH and CUDA_HOME reach make as usual."""

import os
import pathlib
import subprocess
import sys
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MakeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "Instead of pip -e, run `make python` and use PYTHONPATH=build/python."
            )
        make = ["make", "--silent", f"PYTHON={sys.executable}", "wheel-files"]
        made = subprocess.run(make, cwd=self.root, stderr=subprocess.PIPE, text=True, check=False)
        if made.returncode:
            # Without a traceback, so that the cause is all that pip shows.
            raise SystemExit(made.stderr.strip())
        build = pathlib.Path(self.root, os.environ.get("BUILD", "build"), "wheel")
        build_data["force_include"][str(build / "_native.abi3.so")] = "gridtune/_native.abi3.so"
        build_data["shared_scripts"][str(build / "gridtune")] = "gridtune"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp310-abi3-{sysconfig.get_platform().replace('-', '_')}"
