"""Things that a machine may lack. A missing one skips a test locally, and fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def need_program(*names):
    """The path of the first of these programs that is installed."""
    return need(next(filter(None, map(shutil.which, names)), None), " or ".join(names))


def reference_data(name):
    """A folder of third-party captures or golden vectors. They are not distributed, so this only skips."""
    root = os.environ.get("D4R_TEST_DATA")
    if not root:
        pytest.skip("D4R_TEST_DATA names no reference data")
    return Path(root, name)
