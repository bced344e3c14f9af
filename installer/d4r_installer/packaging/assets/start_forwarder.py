"""The frozen `d4r-config`, `d4r-release` and `d4r-window`.

They hand over to `d4r-install`, because a copy of its modules in each would add 20 MB to the zip.
"""

import os
import sys

folder, program = os.path.split(sys.executable)
name, suffix = os.path.splitext(program.lower().removeprefix("d4r-"))
choice = ["--gui"] if name == "window" else ["--as-command", name]
command = [os.path.join(folder, f"d4r-install{suffix}"), *choice, *sys.argv[1:]]

if sys.platform == "win32":
    import ctypes
    import signal
    import subprocess

    if name != "window":
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the child too, which decides
        sys.exit(subprocess.call(command))
    # A hidden console, which 7-Zip and the model builders inherit in place of opening their own.
    result = subprocess.run(
        command, input=b"", capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW
    )
    if result.returncode and result.stderr:
        ctypes.windll.user32.MessageBoxW(None, result.stderr.decode(errors="replace"), "d4r-suite", 0)
    sys.exit(result.returncode)
else:
    os.execv(command[0], command)
