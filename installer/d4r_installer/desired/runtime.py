"""The files of our own runtime, as they go into a game."""

import shlex
import sys
from pathlib import Path

import d4r_base
import d4r_kernels
import d4r_runtime
from d4r_base.errors import D4rError
from d4r_base.progress import Progress
from d4r_base.version import __version__
from d4r_installer.desired.draft import Draft
from d4r_installer.sources.releases.suite import Suite
from d4r_installer.transaction import Adopt, Content, Put, Restore, from_bytes, from_file
from d4r_kernels.sets import set_folder
from d4r_kernels.targets import MODES, Target
from d4r_runtime.game import own_kernels
from d4r_runtime.kinds import BUNDLED_KERNELS, HOST_SYSTEM, RUNTIME

_GONE = "d4r-run: the Python that installed this runtime is gone. Run d4r-install on this game again."

# Running the folder puts it first on the import path. -B keeps bytecode out of the game.
_SHELL_LAUNCHER = f"""\
#!/bin/sh
python={{python}}
if [ ! -x "$python" ]; then
    echo "{_GONE} It was $python" >&2
    exit 1
fi
exec "$python" -B "$(dirname -- "$(readlink -f -- "$0")")/lib" "$@"
"""

# The interpreter's path is in UTF-8, which cmd reads only under that code page.
_BATCH_LAUNCHER = f"""\
@echo off
setlocal DisableDelayedExpansion
for /f "tokens=2 delims=:." %%c in ('chcp') do set "page=%%c"
chcp 65001 >nul
set "python={{python}}"
chcp %page% >nul
if exist "%python%" goto run
echo {_GONE} 1>&2
exit /b 1
:run
"%python%" -B "%~dp0lib" %*
exit /b %errorlevel%
""".replace("\n", "\r\n")

_START = b"from d4r_runtime.tools.run import main\n\nraise SystemExit(main())\n"


def place(draft: Draft) -> None:
    """It is replaced as a whole, since this installer may be newer than the one that deployed it."""
    have, choices, asked = draft.have, draft.choices, draft.options.kernels
    if not draft.recorded:
        return
    folder = f"{have.name(RUNTIME)}/".lower()
    for name in have.tracked:
        if name.lower().startswith(folder):
            draft.want(name, Restore(discard=True))
    if asked == "release" and not draft.kind:
        message = f"{have.folder} has no release whose kernels could be used."
        raise D4rError(message, id="kernels.no-release", remedy="Install one, or use the bundled kernels.")
    as_before = asked is None and choices.bundled_kernels and have.managed
    choices.bundled_kernels = choices.runtime and (asked == "bundled" or not draft.kind or as_before)
    if not choices.runtime:
        return
    files = runtime_files(draft.suite)
    if choices.bundled_kernels:
        if not draft.target:
            message = "No supported Radeon was found to deploy kernels for."
            raise D4rError(message, id="gpu.none", remedy="Name the GPU's target, such as gfx1101.")
        files |= bundled_kernel_files(draft.target, draft.suite, draft.progress)
    for path, content in files.items():
        draft.want(draft.name(path), Put(content, Adopt.ALWAYS))
    draft.facts.append(
        f"Runtime: d4r-suite {__version__}{', with its own kernels' * choices.bundled_kernels}"
    )
    if draft.repairs and have.damaged(have.name(RUNTIME)):
        draft.summary.append("Restored the runtime")


def runtime_files(suite: Suite | None) -> dict[str, Content]:
    """By package path. A frozen release brings its own programs; from source, this Python runs a copy."""
    if suite:
        files = dict(suite.runtime_files())
    else:
        files = {"lib/__main__.py": from_bytes(_START), **_launcher()}
        for package in (d4r_runtime, d4r_kernels, d4r_base):
            tree = _tree(Path(package.__path__[0]))
            files |= {f"lib/{package.__name__}/{path}": content for path, content in tree.items()}
    return {f"{RUNTIME}/{path}": content for path, content in files.items()}


def bundled_kernel_files(target: Target, suite: Suite | None, progress: Progress) -> dict[str, Content]:
    """Every set of ours for one target, by package path. From source they are built on first need."""
    sets = tuple(f"{set_folder(target, mode, fp8)}/" for mode in MODES for fp8 in (False, True))
    available = suite.kernel_files() if suite else _tree(own_kernels(target, progress))
    files = {
        f"{BUNDLED_KERNELS}/{path}": content for path, content in available.items() if path.startswith(sets)
    }
    if not files:
        message = f"This d4r-suite release has no kernels for {target.name}."
        raise D4rError(message, id="kernels.not-bundled", remedy="Get one that is built for it.")
    return files


def _launcher() -> dict[str, Content]:
    if HOST_SYSTEM == "windows":
        return {
            "d4r-run.bat": from_bytes(
                _BATCH_LAUNCHER.format(python=sys.executable.replace("%", "%%")).encode()
            )
        }
    script = _SHELL_LAUNCHER.format(python=shlex.quote(sys.executable))
    return {"d4r-run": from_bytes(script.encode(errors="surrogateescape"), mode=0o755)}


def _tree(root: Path) -> dict[str, Content]:
    paths = (path for path in sorted(root.rglob("*")) if path.is_file() and path.parent.name != "__pycache__")
    return {path.relative_to(root).as_posix(): from_file(path) for path in paths}
