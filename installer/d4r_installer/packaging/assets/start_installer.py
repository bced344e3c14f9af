"""The frozen `d4r-install`, which also serves the commands that start_forwarder.py passes on."""

import importlib
import sys

command, arguments = "install", sys.argv[1:]
if arguments[:2] in (["--as-command", "config"], ["--as-command", "release"]):
    command, arguments = arguments[1], arguments[2:]
sys.exit(importlib.import_module(f"d4r_installer.cli.{command}").main(arguments))
