"""A real Windows Python under Wine, made once in `build/` and shared by all tests.

As a script, it passes its arguments to that Python: `python tests/support/wine.py -m pytest PATH`.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("D4R_TEST_WINE") or ROOT / "build" / "wine")
PYTHON = FOLDER / "python"
PROGRAMS = ("wine", "wineserver", "micromamba", "ld")
VERSION = "3.11"  # later ones query WMI on start-up, which Wine 8 aborts on

# Under Wine 8, Python dies if one of its streams is a plain file, as pytest's are.
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
NO_STREAMS = dict.fromkeys(PIPES, subprocess.DEVNULL)

# Taken at import: each test then gets an empty home and no network, which package managers need.
_OUTSIDE = dict(os.environ)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def run(*command, with_python=False, env=None, cwd=None):
    """Run a Windows program, with no input.

    Its pipes are read until it exits, not until they close: Wine's desktop inherits them, and lives on.
    """
    start()
    env = environment(with_python) | (env or {})
    with subprocess.Popen(["wine", *map(str, command)], env=env, cwd=cwd, **PIPES) as process:
        process.stdin.close()
        output = {process.stdout: b"", process.stderr: b""}
        for stream in output:
            os.set_blocking(stream.fileno(), False)
        running = True
        try:
            while running:
                time.sleep(0.02)
                running = process.poll() is None
                for stream in output:
                    output[stream] += stream.read() or b""
        finally:
            process.kill()
    out, err = (data.decode(errors="replace").replace("\r\n", "\n") for data in output.values())
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def start():
    """Start Wine's services, and keep them for 30 idle seconds, so that no program pays for them."""
    quiet = NO_STREAMS | {"env": environment()}
    (FOLDER / "prefix").mkdir(exist_ok=True)
    with FileLock(FOLDER / "start.lock"):
        if subprocess.run(["wineserver", "-p30"], **quiet).returncode == 0:
            subprocess.run(["wine", "cmd", "/c", "exit"], **quiet)


def python(*arguments, **options):
    return run(PYTHON / "python.exe", *arguments, with_python=True, **options)


def environment(with_python=False):
    """The current environment, as Windows programs should see it."""
    env = {
        name: windows_path(value) if name.startswith("D4R_") and value.startswith("/") else value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "PYTEST_", "SSL_", "WINE")) and name not in ("CI", "DISPLAY")
    }
    env.update(
        WINEPREFIX=str(FOLDER / "prefix"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
        LC_ALL="C.UTF-8",
    )
    if with_python:
        env["WINEPATH"] = f"{windows_path(PYTHON)};{windows_path(PYTHON / 'Library' / 'bin')}"
        env["PYTHONPATH"] = ";".join(
            windows_path(ROOT / part) for part in ("installer", "runtime", "kernels", "base")
        )
        env["PYTHONPYCACHEPREFIX"] = windows_path(FOLDER / "bytecode")
        # micromamba has written this path into Tcl without a drive letter.
        env["TCL_LIBRARY"] = windows_path(next(PYTHON.glob("Library/lib/tcl*/init.tcl")).parent)
    return env


@functools.cache
def prepare():
    """Install whatever is missing or out of date."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    # Kernels and the simulator are cross-compiled outside Wine.
    packages = [name for name in project["dependencies"] if not name.startswith("ziglang")]
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        _once(_install_python, VERSION)
        _once(_install_packages, *packages, *extras["test"], *extras["freeze"])
        _once(_make_prefix)
        _once(_use_microsofts_runtime, "python", "d4r-install", "d4r-run", "d4r-window", "d4r-python")


def _once(step, *arguments):
    stamp = FOLDER / f"{step.__name__}.done"
    key = hashlib.sha256(repr(arguments).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != key:
        step(*arguments)
        stamp.write_text(key)


def _install_python(version):
    shutil.rmtree(PYTHON, ignore_errors=True)
    place = ["-r", FOLDER / "conda", "-p", PYTHON]
    subprocess.run(
        [
            "micromamba",
            "create",
            "-qy",
            *place,
            "--platform",
            "win-64",
            "-c",
            "conda-forge",
            f"python={version}",
        ],
        env={**_OUTSIDE, "CONDA_OVERRIDE_WIN": "10"},
        check=True,
    )
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)  # Wine would take it for Lib


def _install_packages(*packages):
    wheels = ["--python-platform", "windows", "--python-version", VERSION, "--only-binary", ":all:"]
    target = ["--target", PYTHON / "Lib" / "site-packages"]
    install = [sys.executable, "-m", "uv", "pip", "install", "-q"]
    subprocess.run([*install, *wheels, *target, *packages], env=_OUTSIDE, check=True)


def _make_prefix():
    for command in (["wineboot", "-i"], ["winecfg", "-v", "win10"]):
        run(*command).check_returncode()
    # cryptography imports ProcessPrng, which Wine 8 has only under an older name.
    forwarder = FOLDER / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    if not forwarder.exists():
        exports = FOLDER / "forwarder.def"
        exports.write_text(
            "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
        )
        subprocess.run(["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", forwarder, exports], check=True)
    # NumPy calls complex functions that only Microsoft's own C runtime has.
    runtime = forwarder.with_name("ucrtbase.dll")
    runtime.unlink(missing_ok=True)
    shutil.copy(PYTHON / runtime.name, runtime)


def _use_microsofts_runtime(*programs):
    for program in programs:
        key = rf"HKCU\Software\Wine\AppDefaults\{program}.exe\DllOverrides"
        run("reg", "add", key, "/v", "ucrtbase", "/d", "native,builtin", "/f").check_returncode()


if __name__ == "__main__":
    prepare()
    result = python(*sys.argv[1:])
    print(result.stdout, result.stderr, sep="", end="")
    sys.exit(result.returncode)
