"""`d4r-python` takes Python's command line. Here it runs unfrozen, beside the real one."""

import os
import subprocess
import sys

import pytest

from d4r_installer.packaging.bundle import ASSETS

_REPORT = """
import os, sys, extra
print(__name__, os.path.basename(sys.argv[0]), sys.argv[1:], sys.dont_write_bytecode, hasattr(sys, "frozen"))
exit(7)
"""
_FROZEN = f"""
import os, runpy, sys
sys.frozen = True
sys.path[:] = [path for path in sys.path[1:] if path != os.environ["PYTHONPATH"]]
runpy.run_path({str(ASSETS / "start_python.py")!r})
"""


@pytest.mark.parametrize(
    "words",
    [
        ["tools/step.py", "-c", "--models", "k"],
        ["-uB", "-X", "utf8", "-Wignore", "-c", _REPORT, "-V", "two words"],
        ["-m", "tools.step", "-m"],
        ["-", "a"],
        ["-c", "raise ValueError('the cause')"],
        ["--version"],
    ],
    ids=["script", "code", "module", "input", "error", "version"],
)
def test_it_does_what_python_does(tmp_path, words):
    for name, text in {
        "tools/step.py": "import sibling" * (words[0] != "-m") + _REPORT,
        "tools/sibling.py": "",
        "lib/extra.py": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(*start):
        env = {**os.environ, "PYTHONPATH": str(tmp_path / "lib"), "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, *start, *words]
        done = subprocess.run(command, cwd=tmp_path, env=env, input=_REPORT, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr.splitlines()[-1:]

    assert run("-c", _FROZEN) == run()
