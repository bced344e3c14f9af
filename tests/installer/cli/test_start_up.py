"""What `d4r-install` loads, and how."""

import sys

from support.commands import make_game, run_program

_WATCH_NUMPY = """
import os, sys
from d4r_installer.cli.install import main

def stop_at_numpy(event, details):
    if event == "import" and details[0] == "numpy":
        print("threads:", os.environ.get("OPENBLAS_NUM_THREADS"), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_numpy)
main(sys.argv[1:])
"""


def test_only_a_self_test_loads_numpy_and_with_one_thread(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    command = (sys.executable, "-c", _WATCH_NUMPY, make_game(tmp_path / "Game"))
    assert "threads:" not in run_program(*command, "--check").out
    assert run_program(*command, "--self-test").out.strip() == "threads: 1"
