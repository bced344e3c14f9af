import json
import sys
from pathlib import Path

import pytest

from d4r_kernels.simulator import build_library
from support import wine
from support.commands import run_program

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("win32_network.py")


def test_the_network_runs_on_win32_handles_as_on_linux_and_the_caller_keeps_them():
    # These two fill the kernel cache, since the Windows Python has no compiler.
    build_library("win32")
    linux = run_program(sys.executable, SCRIPT).json
    result = wine.python(SCRIPT)
    assert result.returncode == 0, result.stderr
    windows = json.loads(result.stdout)
    assert windows["outputs"] == linux["outputs"]
    assert windows["open"] == {
        "after one network": [True, True],
        "after another": [True, True],
        "after a failure": [True, True],
        "after the caller closed them": [False, False],
    }
