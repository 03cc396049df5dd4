"""Python runs this as it starts, since `gridtune run` puts its folder first in PYTHONPATH.

It installs the hooks, and then gives way to any other module of this name. Every version of Python
must be able to read it.
"""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.hexversion >= 0x03090000:
        __import__("_gridtune_jit")
except ImportError:
    pass  # a program's own Python may have only a part of the standard library
finally:
    sys.path[:] = [entry for entry in sys.path if entry != folder]

this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    # Python 2 does not name the module that is missing.
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this)
