"""The frozen `d4r-install`, which also serves the commands that start_forwarder.py passes on."""

import importlib
import subprocess
import sys
from pathlib import Path

root = Path(sys.executable).resolve().parent
if any(root.glob(".update*")):
    from d4r_installer.packaging.update import finish_update

    if finish_update(root):  # this process may be of the release that has just been replaced
        sys.exit(subprocess.call([sys.executable, *sys.argv[1:]]))

command, arguments = "install", sys.argv[1:]
if arguments[:2] in (["--as-command", "config"], ["--as-command", "release"]):
    command, arguments = arguments[1], arguments[2:]
sys.exit(importlib.import_module(f"d4r_installer.cli.{command}").main(arguments))
