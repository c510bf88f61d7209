"""Tests the checkout's Python package, on the CPU and on the first GPU. Takes unittest's options."""

import os
import sys
import unittest
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path.insert(0, str(here.parents[2] / "client" / "python"))
    for name in ("TILETUNE_DB", "TILETUNE_SERVER"):
        os.environ.pop(name, None)
    unittest.main(
        module=None, argv=[sys.argv[0], "discover", "-s", str(here), "-p", "*_test.py", *sys.argv[1:]]
    )
