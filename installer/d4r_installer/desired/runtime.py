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
from d4r_installer.sources.runtimes import is_whole, keep_runtime, runtime_folder
from d4r_installer.transaction import Adopt, Content, Put, Restore, from_bytes, from_file
from d4r_kernels.sets import set_folder
from d4r_kernels.targets import MODES, Target
from d4r_runtime.game import LAUNCHED_FROM, own_kernels
from d4r_runtime.kinds import BUNDLED_KERNELS, HOST_SYSTEM, RUNTIME

_GONE = "d4r-run: the program that this file starts is gone. Run d4r-install --repair on the game."

_SHELL_LAUNCHER = f"""\
#!/bin/sh
program={{program}}
if [ ! -x "$program" ]; then
    echo "{_GONE} It was $program" >&2
    exit 1
fi
here=$(dirname -- "$(readlink -f -- "$0")")
{LAUNCHED_FROM}=$here exec "$program" {{source}}"$@"
"""

# The program's path is in UTF-8, which cmd reads only under that code page.
_BATCH_LAUNCHER = f"""\
@echo off
setlocal DisableDelayedExpansion
set "{LAUNCHED_FROM}=%~dp0"
for /f "tokens=2 delims=:." %%c in ('chcp') do set "page=%%c"
chcp 65001 >nul
set "program={{program}}"
chcp %page% >nul
if exist "%program%" goto run
echo {_GONE} 1>&2
exit /b 1
:run
"%program%" {{source}}%*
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
    choices.runtime_copy = ""
    if not choices.runtime:
        return
    files = _frozen_files(draft, draft.suite) if draft.suite else _source_files()
    files = {f"{RUNTIME}/{path}": content for path, content in files.items()}
    if choices.bundled_kernels:
        if not draft.target:
            message = "No supported Radeon was found to deploy kernels for."
            raise D4rError(message, id="gpu.none", remedy="Name the GPU's target, such as gfx1101.")
        files |= bundled_kernel_files(draft.target, draft.suite, draft.progress)
    for path, content in files.items():
        draft.want(draft.name(path), Put(content, Adopt.ALWAYS))
    kernels = ", with its own kernels" if choices.bundled_kernels else ""
    draft.facts.append(f"Runtime: d4r-suite {__version__}{kernels}")
    if draft.repairs and have.damaged(have.name(RUNTIME)):
        draft.summary.append("Restored the runtime")


def _frozen_files(draft: Draft, suite: Suite) -> dict[str, Content]:
    """All games share one copy of the frozen program."""
    copy = runtime_folder(suite)
    draft.choices.runtime_copy = str(copy)
    if not is_whole(copy):
        draft.later(lambda: keep_runtime(suite, draft.progress))
        draft.summary.append(f"Shared runtime: a new copy in {copy}")
    program = copy / ("d4r-run.exe" if HOST_SYSTEM == "windows" else "d4r-run")
    return _launcher(str(program), from_source=False)


def _source_files() -> dict[str, Content]:
    """This Python runs a copy of our packages."""
    files = {"lib/__main__.py": from_bytes(_START), **_launcher(sys.executable, from_source=True)}
    for package in (d4r_runtime, d4r_kernels, d4r_base):
        tree = _tree(Path(package.__path__[0]))
        files |= {f"lib/{package.__name__}/{path}": content for path, content in tree.items()}
    return files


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


def _launcher(program: str, *, from_source: bool) -> dict[str, Content]:
    """Running the folder `lib` puts it first on the import path, and -B keeps bytecode out of the game."""
    if HOST_SYSTEM == "windows":
        script = _BATCH_LAUNCHER.format(
            program=program.replace("%", "%%"), source='-B "%~dp0lib" ' if from_source else ""
        )
        return {"d4r-run.bat": from_bytes(script.encode())}
    script = _SHELL_LAUNCHER.format(
        program=shlex.quote(program), source='-B "$here/lib" ' if from_source else ""
    )
    return {"d4r-run": from_bytes(script.encode(errors="surrogateescape"), mode=0o755)}


def _tree(root: Path) -> dict[str, Content]:
    paths = (path for path in sorted(root.rglob("*")) if path.is_file() and path.parent.name != "__pycache__")
    return {path.relative_to(root).as_posix(): from_file(path) for path in paths}
