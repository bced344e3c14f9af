"""Run a command from this checkout, in a private virtual environment that is made on first use.

    launch.py [--with EXTRA,EXTRA] COMMAND [ARGUMENT...]

COMMAND is one of the project's commands or a module, such as `pytest`. Only the standard library is
available here. `D4R_VENV` moves the environment, for a checkout that cannot hold one.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WINDOWS = sys.platform == "win32"
VENV = Path(os.environ.get("D4R_VENV") or ROOT / (".venv-windows" if WINDOWS else ".venv")).absolute()
PYTHON = VENV / ("Scripts/python.exe" if WINDOWS else "bin/python")
INSTALLED = VENV / "d4r-requirements.txt"

# A .pth file is read in the locale's encoding, so the checkout's folders go into it as ASCII code.
_LINK = """
import pathlib, sys, sysconfig
line = f"import sys; sys.path += [path for path in {sys.argv[1:]!a} if path not in sys.path]"
pathlib.Path(sysconfig.get_path("purelib"), "d4r-suite.pth").write_text(line)
"""


def main(arguments: list[str]) -> int:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    requirements = list(project["dependencies"])
    if arguments[0] == "--with":
        for extra in arguments[1].split(","):
            requirements += project["optional-dependencies"][extra]
        arguments = arguments[2:]
    packages = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    prepare(requirements, [str((ROOT / package).parent) for package in packages])

    name, *rest = arguments
    if name in project["scripts"]:
        module, function = project["scripts"][name].split(":")
        # -P keeps the current folder, which may be a game's, off the import path.
        start = ["-P", "-c", f"import sys, {module} as command; sys.exit(command.{function}())"]
    else:
        start = ["-P", "-m", name]
    return hand_over([str(PYTHON), *start, *rest])


def prepare(requirements: list[str], sources: list[str]) -> None:
    """Bring the environment up to date. Its record is written last, so an interrupted run starts again."""
    wanted = {*requirements, *(f"# {source}" for source in sources)}
    usable = PYTHON.exists() and INSTALLED.exists()
    present = set(INSTALLED.read_text(encoding="utf-8").splitlines()) if usable else set()
    if wanted <= present:
        return
    print(f"Installing Python packages into {VENV}. This happens once...", file=sys.stderr, flush=True)
    if not usable:
        step(
            [sys.executable, "-m", "venv", str(VENV)],
            "On Debian or Ubuntu, install python3-venv. For a read-only checkout, set D4R_VENV.",
        )
    if not present.issuperset(requirements):
        step(
            [str(PYTHON), "-m", "pip", "install", *requirements],
            "Check the network and the free space, then try again.",
        )
    step([str(PYTHON), "-c", _LINK, *sources], f"Delete {VENV}, then try again.")
    kept = {line for line in present if not line.startswith("#")}
    INSTALLED.write_text("\n".join(sorted(wanted | kept)), encoding="utf-8")


def step(command: list[str], remedy: str) -> None:
    """Run a set-up command, and show its output only if it fails."""
    result = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"{result.stderr}\nCould not prepare {VENV}. {remedy}")


def hand_over(command: list[str]) -> int:
    if not WINDOWS:
        os.execv(command[0], command)
    # Windows has no exec. Ctrl+C reaches the child too, which needs time to roll back.
    child = subprocess.Popen(command)
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:
            continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
