"""Runs in every frozen program before its command does."""

import os
import sys

# The loader has read this variable already. Left set, it would make 7-Zip and the model builders
# load our libraries in place of the system's.
if sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original

# A frozen child must therefore set itself up afresh.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
